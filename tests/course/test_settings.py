import pytest

from agentscratch.course.settings import Settings, SettingsError, load_settings

TEXT = "# café\n[course]\nformat = 1\nlive = true\nmodel = some-model\nmax_cost = 0.25\n"
MEANT = Settings(live=True, model="some-model", max_cost=0.25)


def load(folder, content, **environ):
    data = content if isinstance(content, bytes) else content.encode()
    (folder / "settings.ini").write_bytes(data)
    return load_settings(folder, environ)


@pytest.mark.parametrize(
    "content",
    [
        *(TEXT.encode(encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1252")),
        TEXT.replace("\n", "\r\n"),
        TEXT.replace("\n", "\r"),
        TEXT.replace("model =", "    model ="),
        TEXT.replace("live = true", "LIVE: Yes  # for today"),
        TEXT.replace("some-model", '"some-model"').replace("0.25", "$.25"),
        TEXT + "[DEFAULT]\nversion = 0.1.0\ntitle = 100%\n",
    ],
)
def test_the_ways_people_write_the_file(tmp_path, content):
    assert load(tmp_path, content) == MEANT


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("max_cost", "maxcost", "'maxcost'. Did you mean max_cost?"),
        ("max_cost", "budget", "'budget'. It takes live, model, max_cost"),
        ("true", "ture", "live is 'ture'"),
        *(("0.25", bad, f"max_cost is '{bad}'") for bad in ("nan", "inf", "-1", "1,50", "1e9")),
        ("some-model", "Some Model", "model is 'Some Model'"),
        ("live = true", "live", "live has no value"),
        ("live = true", "live = true\nlive = false", "option 'live'"),
        ("format = 1", "format = 2\nnew_key = 1", "format is '2'"),
        ("[course]", "[Cours]", "[Cours] should be [course]"),
        ("[course]", "", "line: 3"),
        ("max_cost", "[DEFAULT]\nmax_cost", "max_cost is under [DEFAULT]"),
    ],
)
def test_a_mistake_names_the_file_and_the_key(tmp_path, old, new, said):
    with pytest.raises(SettingsError) as error:
        load(tmp_path, TEXT.replace(old, new))
    assert said in str(error.value) and str(tmp_path / "settings.ini") in str(error.value)


def test_the_nearest_file_wins(tmp_path):
    load(tmp_path, TEXT)
    below = tmp_path / "kit" / "cli"
    below.mkdir(parents=True)
    assert load_settings(below, {}) == MEANT
    load(below.parent, "[course]\nmax_cost = 3")
    assert load_settings(below, {}) == Settings(live=False, max_cost=3)


def test_another_projects_file_gives_the_defaults(tmp_path):
    assert load(tmp_path, "[camera]\nlive = true\nsizes =\n  small\n  large\n") == Settings()


def test_the_environment_overrides_the_file_unless_blank(tmp_path):
    environ = {"AGENTSCRATCH_LIVE": "0", "AGENTSCRATCH_MAX_COST": "0", "AGENTSCRATCH_MODEL": ""}
    assert load(tmp_path, TEXT, **environ) == Settings(False, "some-model", 0)
    assert load(tmp_path, TEXT, AGENTSCRATCH_MODEL="other", AGENTSCRATCH_HOME="x").model == "other"


@pytest.mark.parametrize("name", ["AGENTSCRATCH_MAXCOST", "AGENTSCRATCH_MAX_COST"])
def test_a_mistake_in_the_environment_names_the_variable(tmp_path, name):
    with pytest.raises(SettingsError, match=name):
        load(tmp_path, TEXT, **{name: "lots"})
