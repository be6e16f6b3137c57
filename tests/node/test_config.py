import re

import pytest
import yaml

from pacs_node.config import Config
from pacs_node.config.reference import with_current_table
from pacs_node.config_file import ConfigError, load_config
from tests.helpers import REPOSITORY

CLEAN = """\
data_dir: data
listener: {ae_title: FETALSVR, host: 127.0.0.1, port: 11112, callers: [SCANNER]}
console: {port: 8080}
destinations:
  pacs: {ae_title: PACS, host: 127.0.0.1, port: 4242}
rules:
  - {name: fetal-brain, quiet_seconds: 300, send_to: [pacs]}
"""


@pytest.fixture
def load(tmp_path):
    def from_text(text, encoding="utf-8"):
        (tmp_path / "node.yaml").write_bytes(text.encode(encoding))
        return load_config(tmp_path / "node.yaml")

    return from_text


def test_the_example_loads():
    assert load_config(REPOSITORY / "config/example.yaml").rules[0].send_to == ("pacs",)


@pytest.mark.parametrize("page", ["configuration", "installing"])
def test_the_manuals_examples_load(load, page):
    """One that shows a few sections stands for a change to the shortest configuration."""
    examples = re.findall(r"```yaml\n(.*?)```", (REPOSITORY / f"docs/{page}.md").read_text(), re.DOTALL)
    assert examples
    for example in examples:
        others = {name: value for name, value in yaml.safe_load(CLEAN).items() if name not in yaml.safe_load(example)}
        assert load(example + (yaml.safe_dump(others) if others else "")).rules


def test_the_manuals_reference_table_is_current():
    page = (REPOSITORY / "docs/configuration.md").read_text()
    assert "`rules[].outputs.planes`" in page
    assert page == with_current_table(page), "run: python -m pacs_node.config.reference docs/configuration.md"


def test_workers_read_back_the_same_configuration(load):
    more = "  web: {url: 'https://h/x', token_file: t}\n  disk: {folder: out}\nrules:"
    config = load(CLEAN.replace("rules:", more).replace("[SCANNER]", "[{ae_title: A, addresses: [10.0.0.0/8]}]"))
    assert Config.model_validate_json(config.model_dump_json(exclude_unset=True)) == config


def test_a_heading_with_nothing_under_it_means_its_defaults(load):
    assert load(CLEAN.replace("console: {port: 8080}", "console:\n#  port: 1")).console.port == 8080


def test_an_error_never_shows_a_password(load):
    for address in ("mysql://node:hunter2@host/db", "postgresql://node:hunter2/db"):
        with pytest.raises(ConfigError, match="line 8: database: this must be an address") as raised:
            load(f"{CLEAN}database: {address}")
        assert "hunter2" not in str(raised.value)


def test_defaults_are_safe_and_data_dir_is_beside_the_file(load, tmp_path):
    config = load(CLEAN.replace("ae_title: FETALSVR, host: 127.0.0.1, port: 11112, ", ""))
    assert (config.listener.host, config.console.host, config.data_dir) == (*["127.0.0.1"] * 2, tmp_path / "data")
    assert (config.rules[0].send_verdicts, config.rules[0].fetal_only) == (("pass",), True)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(load, encoding):
    assert load(CLEAN.replace("\n", "\r\n"), encoding) == load(CLEAN)


def test_titles_that_look_like_other_types_stay_text(load):
    assert load(CLEAN.replace("[SCANNER]", "[NO, 007, 1e3]")).listener.titles == ("NO", "007", "1e3")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "quiet_seconds",
            "quiet_second",
            "line 7: rules.0.quiet_second: this is not a setting; did you mean quiet_seconds?",
        ),
        (
            "quiet_seconds: 300",
            "reconstruction: {refin: no}",
            "line 7: rules.0.reconstruction.refin: this is not a setting",
        ),
        ("4242", "99999", "line 5: destinations.pacs.port"),
        ("[pacs]", "[archive]", "line 7: rules.0.send_to: archive is not under destinations"),
        ("[pacs]", "pacs", "line 7: rules.0.send_to: this must be a list"),
        ("[SCANNER]", "[]", "line 2: listener.callers"),
        (", callers: [SCANNER]", "", "line 2: listener.callers: this setting is required"),
        ("PACS,", "A_TITLE_THAT_IS_TOO_LONG,", "1 to 16 plain ASCII"),
        ("quiet_seconds: 300", "match: {attributes: {Sex: F}}", "not a DICOM keyword"),
        ("quiet_seconds: 300", "match: {callers: [OTHER]}", "can never call"),
        ("quiet_seconds: 300", "match: {called: [OTHER]}", "add it to listener.aliases"),
        ("quiet_seconds: 300", "match: {attributes: {StudyDescription: *fetal*}}", "put quotes around"),
        ("quiet_seconds: 300", "queue: gpu", "line 7: rules.0.queue: no worker takes"),
        ("quiet_seconds: 300", "quiet_seconds: 5m", "a number with no unit"),
        ("quiet_seconds: 300", "quiet_seconds: 4000", "over deadline_seconds"),
        ("quiet_seconds: 300", "outputs: {planes: []}", "at least one plane"),
        ("quiet_seconds: 300", "reconstruction: {voxel_mm: 9}", "line 7: rules.0.reconstruction"),
        ("port: 4242", "port: 4242, commitment: yes", "add it to listener.callers"),
        ("host: 127.0.0.1, port: 4242", "host: 'pacs:104', port: 4242", "with no port"),
        ("{ae_title: PACS, host: 127.0.0.1, port: 4242}", "{url: 'https://me:secret@h/'}", "password_file"),
        ("{ae_title: PACS, host: 127.0.0.1, port: 4242}", "{folder: data/out}", "lies in data_dir"),
        ("[SCANNER]", "[{ae_title: A, addresses: [scanner]}]", "line 2: listener.callers.0.addresses.0"),
        ("[SCANNER]", "[{ae_title: A, addresses: []}]", "at least one"),
        ("console: {port: 8080}", "broker: redis://h", "both database and broker"),
        ("console: {port: 8080}", "console: {port: 11112}", "the listener has this port"),
        ("console: {port: 8080}", "port: 1", "check its indentation"),
        ("console: {port: 8080}", "data_dir: other", "data_dir is set twice"),
        ("data_dir: data", "data_dir: ''", "line 1: data_dir"),
        ("  pacs:", "\tpacs:", "line 5: the file: this is not valid YAML"),
        (CLEAN, "", "data_dir: this setting is required"),
        (CLEAN, "[" * 5000, "nested too deeply"),
        (CLEAN, "#" * 300_000, "the limit"),
        (
            CLEAN,
            "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)),
            "over 20,000 values",
        ),
    ],
    ids=lambda value: value[:24],
)
def test_a_mistake_is_named(load, old, new, message):
    with pytest.raises(ConfigError, match=re.escape(message)):
        load(CLEAN.replace(old, new))


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(ConfigError, match=r"absent\.yaml cannot be read"):
        load_config(tmp_path / "absent.yaml")


def test_a_code_that_could_never_match_is_refused(load):
    example = (REPOSITORY / "config/example.yaml").read_text()
    with pytest.raises(ConfigError, match="Modality holds only letters"):
        load(example.replace("Modality: MR", "Modality: MR."))
