from rtforesight import planning


def test_the_short_way_in_ranks_above_the_long_one(make_case, coarse):
    case = make_case({"PTV": ((25, 0, 0), 10)}, beams="270/0,90/0")
    comparison = planning.compare_plans(case, {"far": case.beams[:1], "near": case.beams[1:]}, 54, coarse)
    assert list(comparison.plans) == ["near", "far"]


def test_compare_plans_neighbours_a_random_patient_and_the_planners_own(cli, case_folder, coarse_options, tmp_path):
    (room := tmp_path / "room.toml").write_text("gantry_deg = 1")
    options = "--library", "synthetic", "--neighbours", 1, "--machine", room, "--out", tmp_path, "--json"
    plans = cli("planning", "compare", case_folder, *coarse_options, *options).json["plans"]
    origins = [plan["origin"] for plan in plans]
    assert [sum(word in origin for origin in origins) for word in ("synthetic", "random", "own")] == [2, 1, 1]
    assert sum("undeliverable" in {each["code"] for each in plan["warnings"]} for plan in plans) == 2
    assert (tmp_path / "rank_3" / "rtdose.dcm").exists() and "Rank 3" in (tmp_path / "report.html").read_text("utf-8")


def test_the_options_of_the_search_hold_for_neighbours_and_the_random_patient():
    case, library = planning.sample_case(), planning.Library.open("synthetic")
    *found, _ = planning.arrangements(case, library, 5, mirror=False, beam_count=4).values()
    assert {(each.neighbours[0].mirrored, len(each.beams)) for each in found} == {(False, 4)}
