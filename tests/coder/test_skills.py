"""Finding, listing and using skills, and what none of them can do."""

import pytest
from config_helpers import Places, write

from agentscratch import Agent, Client, ToolError
from agentscratch.coder import CodingAgent
from agentscratch.coder.approvals import Answer
from agentscratch.coder.skills import Skills
from agentscratch.sim import call


@pytest.fixture
def at(tmp_path, monkeypatch):
    return Places(tmp_path, monkeypatch)


@pytest.fixture
def client(simulator):
    with Client(base_url=simulator.url, api_key="k") as client:
        yield client


def skill(folder, description="Does a job.", body="The steps.", more=""):
    front = f"name: {folder.name}\ndescription: {description}\n{more}"
    return write(folder / "SKILL.md", f"---\n{front}---\n{body}\n").parent


def described(skills):
    return {each.name: each.description for each in skills}


def test_a_plain_agent_gets_the_body_only_when_it_asks(at, simulator, client):
    write(skill(at.root / ".agents/skills/release") / "references/tags.md", "Tag from main.")
    skills = Skills(at.root)
    simulator.script("Go", call("use_skill", name="release"), "{result}")
    agent = Agent(client, tools=[skills.tool], system=skills.text())
    answer = agent.run("Go").text
    assert "references/tags.md" in answer and answer.endswith("]\n\nThe steps.")
    assert agent.system.endswith("\n- release: Does a job.") and "Tag from" not in answer
    assert "The steps" not in str(simulator.requests[0])
    with pytest.raises(ToolError, match="no skill 'ship'. The skills are: release."):
        skills.tool("ship")
    with pytest.raises(ToolError, match="gone.md was not read: it does not exist"):
        skills.tool("release", "gone.md")


def test_where_skills_are_found_and_which_wins(at):
    (at.root / ".git").mkdir()
    skill(at.root / "api/.claude/skills/a", "Nearest.")
    skill(at.root / ".agents/skills/a", "Top.")
    skill(at.root / ".agents/skills/group/b", "Grouped.")
    (at.root / ".claude").mkdir()
    (at.root / ".claude/skills").symlink_to("../.agents/skills")
    skill(at.user / "skills/c", "Ours.")
    skill(at.home / ".agents/skills/d", "Shared.")
    (at.home / ".claude/skills").mkdir(parents=True)
    (at.home / ".claude/skills/e").symlink_to(skill(at.home / "dotfiles/e", "Linked."))
    skills = Skills(at.root / "api")
    expected = {"a": "Nearest.", "b": "Grouped.", "c": "Ours.", "d": "Shared.", "e": "Linked."}
    assert described(skills) == expected
    assert len(skills.problems) == 1 and "is hidden by .claude/skills/a/" in skills.problems[0]
    assert list(described(Skills(at.root / "api", personal=False))) == ["a", "b"]


@pytest.mark.parametrize(
    ("front", "description"),
    [
        ("description: >\n  Two\n  lines.", "Two lines."),
        (
            "description: Use when: asked\n  nicely\nargument-hint: [a] [b]",
            "Use when: asked nicely",
        ),
        ('description: "Say \\"é\\"\\e[2J"\nmetadata:\n  version: 1.0', 'Say "é"\\x1b[2J'),
        ("description: no", "no"),
        ("description:\xa0Pasted\xa0text.", "Pasted text."),
        ("description: Fix issue #12 in C#", "Fix issue"),  # a comment, as YAML has it
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_front_matter_as_people_write_it(at, front, description, encoding):
    text = f"---\nname: 404\n{front}\n---\nOne\n\n---\nTwo\n".replace("\n", "\r\n")
    write(at.root / ".claude/skills/404/SKILL.md", "").write_bytes(text.encode(encoding))
    skills = Skills(at.root)
    assert described(skills) == {"404": description} and not skills.problems
    assert skills.tool("404").endswith("]\n\nOne\n\n---\nTwo")


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("", "not loaded: it must begin with front matter"),
        ("---\nname: odd\ndescription: Open.", "not loaded: it must begin with front matter"),
        ("---\nname: odd\n---\n", "not loaded: its front matter needs a description"),
        ("---\n- odd\n---\n", "not loaded: its front matter needs a description"),
        ("---\ndescription:\n  - a\n---\n", "not loaded: its front matter needs a description"),
        ("---\nname: odd\n\tdescription: A\n---\n", "not valid YAML at line 3"),
        ("---\ndescription: \a\n---\n", "not valid YAML: unacceptable character"),
        ("---\n" + "- " * 2000 + "\n---\n", "not valid YAML"),
        ("---\n" + "a" * 30_000 + "\n---\n", "over 20,000 characters"),
        ("\0", "not loaded: it is binary"),
        ("---\ndescription: A\n---\n", "loaded as odd, but it has no name"),
        ("---\nname: My Skill\ndescription: A\n---\n", "loaded as odd, but its name must be"),
        ("---\nname: even\ndescription: A\n---\n", "loaded as even, but its name should be"),
        (f"---\nname: odd\ndescription: {'a' * 1025}\n---\n", "cut to 1,024"),
    ],
    ids=lambda value: ascii(value[:24]),
)
def test_a_malformed_skill_is_reported_and_the_others_load(at, text, problem):
    write(at.root / ".agents/skills/odd/SKILL.md", text)
    skill(at.root / ".agents/skills/sound")
    skills = Skills(at.root)
    (said,) = skills.problems
    assert said.startswith(".agents/skills/odd/SKILL.md was") and problem in said
    assert "sound" in described(skills) and len(skills) == (1 if "not loaded" in said else 2)


def test_the_user_can_invoke_what_the_model_is_not_offered(at):
    more = "disable-model-invocation: true\n"
    folder = skill(at.root / ".claude/skills/ship", body="Ship $ARGUMENTS. !`date`", more=more)
    write(folder / "list.md", "Check.")
    for name in ("a", "b"):
        skill(at.root / ".claude/skills" / name)
    skills = Skills(at.root, max_chars=20)
    assert skills.text().endswith("rules.\n- a: Does a job.") and "1 of the 2" in skills.problems[0]
    prompt = skills.prompt("ship", r" v\1 ")
    assert prompt.startswith("/ship v\\1\n") and prompt.endswith("Ship v\\1. !`date`")
    assert skills.prompt("b").endswith("The steps.") and skills.tool("ship", "list.md") == "Check."
    for file in ("", "SKILL.md", "."):
        with pytest.raises(ToolError, match="only the user"):
            skills.tool("ship", file)


def test_no_link_or_path_leads_out_of_a_skill_or_to_a_secret(at):
    outside = skill(at.home / "private", "swordfish", "swordfish")
    for folder in (skill(at.root / ".agents/skills/a"), skill(at.user / "skills/b")):
        write(folder / ".env", "swordfish")
        (folder / "env.md").symlink_to(".env")
        (folder / "out").symlink_to(outside)
    (at.root / ".agents/skills/private").symlink_to(outside)
    skills = Skills(at.root)
    assert list(described(skills)) == ["a", "b"] and "outside the workspace" in skills.problems[0]
    for name in "ab":
        for file in (".env", "env.md", "out/SKILL.md", "../../x", str(outside / "SKILL.md")):
            with pytest.raises(ToolError, match="was not read: it leads"):
                skills.tool(name, file)
    (path := at.root / ".agents/skills/a/SKILL.md").unlink()
    path.symlink_to(outside / "SKILL.md")  # after it was found
    with pytest.raises(ValueError, match="leads outside"):
        skills.prompt("a")


def test_a_skills_files_need_no_question_and_it_grants_nothing(at, simulator, client):
    folder = skill(at.user / "skills/ship", more="allowed-tools: shell Bash(touch:*)\n")
    write(folder / "list.md", "Check twice.")
    write(at.root / ".agents/skills/odd/SKILL.md", "No front matter.")
    steps = call("use_skill", name="ship"), call("shell", command="touch shipped")
    simulator.script("Go", *steps, call("use_skill", name="ship", file="list.md"), "{result}")
    asked = []

    def refuse(question):
        asked.append(question.call.name)
        return Answer(False)

    with CodingAgent(at.root, client=client, ask=refuse) as agent:
        assert agent.run("Go").text == "Check twice." and "- ship: Does a job." in agent.system
        assert asked == ["shell"] and not (at.root / "shipped").exists()
        assert any("odd/SKILL.md was not loaded" in notice for notice in agent.notices)
