import pytest
from pydicom import Dataset

from pacs_node.cli import main
from pacs_node.config import Rule
from pacs_node.rules import matching_rules
from tests.dicom.files import image, save, series
from tests.node.site import RULE


def header():
    dataset, code = image(StudyDescription="MR Fetal [1] brain"), Dataset()
    code.CodeValue, dataset.ProcedureCodeSequence = "MRFB", [code]
    dataset.private_block(0x0019, "OTHER", create=True)
    dataset.private_block(0x0019, "GEMS_ACQU_01", create=True).add_new(0x9C, "UN", b"ssfse\0")
    return dataset


@pytest.mark.parametrize(
    ("match", "expected"),
    [
        ({}, True),
        ({"callers": ["MR1"], "called": ["SVR"]}, True),
        ({"callers": ["MR2"]}, False),
        ({"called": ["OTHER"]}, False),
        ({"attributes": {"StudyDescription": "*fetal [1]*"}}, True),
        ({"attributes": {"StudyDescription": "fetal"}}, False),
        ({"attributes": {"StudyDescription": ["*foetal*", "*fetal*"]}}, True),
        ({"attributes": {"ImageType": "PRIMARY", "Modality": "M?"}}, True),
        ({"attributes": {"Modality": "\uff2d\uff32", "StudyDescription": "mr\xa0fetal*"}}, True),
        ({"attributes": {"PatientName": "test^*"}}, True),
        ({"attributes": {"StationName": "?*"}}, False),
        ({"attributes": {"StationName": ""}}, True),
        ({"attributes": {"(0008,0060)": "MR", "00180081": "90*"}}, True),
        ({"attributes": {"ProcedureCodeSequence.CodeValue": "MRFB"}}, True),
        ({"attributes": {"Modality.CodeValue": "?*"}}, False),
        ({"attributes": {"(0019,GEMS_ACQU_01,9C)": "ssfse"}}, True),
        ({"attributes": {"(0019,ABSENT 1.0,9C)": "?*"}}, False),
        ({"unless": {"Modality": "CT", "StudyDescription": "*brain"}}, False),
        ({"unless": {"Modality": "CT"}}, True),
    ],
)
def test_a_rule_matches_when_all_its_conditions_do(match, expected):
    rule = Rule(name="rule", match=match, send_to=["pacs"])
    assert bool(matching_rules([rule], "MR1", "SVR", header())) is expected


@pytest.mark.parametrize(
    ("attributes", "options", "shown"),
    [
        ({}, [], "rule fetal-brain. A volume would go to pacs."),
        ({}, [], "series 2 (body, 3 images): not used, because the rule fetal-brain excludes its SeriesDescription"),
        ({"PatientAge": "003Y"}, [], "not a fetal exam"),
        ({"Modality": "CT"}, [], "No rule matches"),
        ({}, ["--caller", "STRANGER"], "would be rejected"),
    ],
)
def test_a_dry_run_says_what_would_happen_and_keeps_nothing(site, tmp_path, capsys, attributes, options, shown):
    choice = {"match": {"attributes": {"Modality": "MR"}}, "series": {"exclude": {"SeriesDescription": "*body*"}}}
    site.configure(rules=[RULE | choice])
    paths = save(tmp_path, series(3, **attributes) + series(3, series=2, SeriesDescription="body", **attributes))
    assert main(["config", "try", *map(str, paths), "--config", str(site.path), *options]) == 0
    assert shown in capsys.readouterr().out
    assert site.jobs() == ()
