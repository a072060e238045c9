import numpy as np

from rtforesight.common.settings_file import is_number


def test_numpy_numbers_are_numbers_and_a_truth_or_text_is_not():
    assert all(is_number(value, 0, 60) for value in (54, 54.0, np.int64(54), np.float32(54)))
    assert not any(is_number(value, 0, 60) for value in (True, "54", np.nan, 61, 10**400))
