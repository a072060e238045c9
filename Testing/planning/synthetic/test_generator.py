import numpy as np
import pytest

from rtforesight import planning
from rtforesight.planning.anatomy.feature_layout import by_organ


def test_the_built_in_library_is_what_the_generator_makes():
    library, case = planning.Library.open("synthetic"), planning.generate_case(14)
    assert library.cohort().values[13] == pytest.approx(planning.features(case).values, abs=0.1, rel=0.01, nan_ok=True)
    (stored,) = library.list(["synthetic-014"])
    assert [beam.angles for beam in stored.beams] == [beam.angles for beam in case.beams]


def test_the_built_in_library_is_varied():
    library = planning.Library.open("synthetic")
    listings = library.list()
    assert len(listings) == 100
    assert {len(listing.beams) for listing in listings} == {3, 4}
    assert library.tags() == ["adult", "brain", "child", "eye", "synthetic"]
    assert 0.7 < by_organ(library.cohort().values)[..., 0].mean() < 0.95


def test_a_generated_ct_has_skull_and_air_around_a_soft_brain():
    case = planning.sample_case()
    body, brain = (structure.on_grid(case.ct.grid) for structure in (case.body, case.brain))
    assert np.unique(case.ct.array[brain]).tolist() == [35]
    assert np.unique(case.ct.array[body]).tolist() == [-1000, 35, 900]
    assert case.body.contains(case.target.points_mm()).all()


def test_the_samples_nearest_neighbour_is_near_and_not_mirrored():
    nearest = planning.suggest(planning.sample_case(), planning.Library.open("synthetic")).neighbours[0]
    assert (nearest.mirrored, nearest.target_offset_mm < 15, nearest.warnings) == (False, True, ())


def test_a_case_that_is_written_over_another_leaves_nothing_of_it(tmp_path):
    eye = planning.sample_case().organs["Eye_L"]
    ct = planning.Volume(np.full(eye.mask.shape, -1000), eye.grid)
    planning.write_case(planning.build_case([eye], target="Eye_L", beams="90/0", ct=ct), tmp_path)
    planning.write_case(planning.build_case([eye], target="Eye_L"), tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["RS.dcm"]
