"""Unmodified clients: the anthropic SDK, its tool runner, claudette and curl."""

import json
import shutil
import subprocess
import sys
from importlib.util import find_spec
from typing import get_args

import anthropic
import pytest
from anthropic import types
from anthropic.types import beta
from sim_helpers import MODEL, assistant, request, result, user
from typing_extensions import get_type_hints, is_typeddict

from agentscratch.sim import call, lint, say
from agentscratch.sim.rules import shapes
from agentscratch.sim.rules.models import PROFILES, profile_of


@pytest.fixture
def sdk(simulator):
    http = anthropic.DefaultHttpxClient(verify=False)  # plain HTTP, so load no certificates
    with anthropic.Anthropic(
        base_url=simulator.url, api_key="any", max_retries=0, http_client=http
    ) as client:
        yield client


def streamed(sdk, **body):
    with sdk.messages.stream(**body) as stream:
        return stream.get_final_message()


def test_create_stream_and_count_agree(simulator, sdk):
    simulator.script("", ["Un café ☕ " * 5, call("f", a=[1, {"b": None}]), call("g")])
    body = request(thinking={"type": "adaptive"}, system="Be brief.")
    whole = sdk.messages.create(**body)
    types.Message.model_validate(whole.to_dict())
    assert [block.type for block in whole.content] == ["thinking", "text", "tool_use", "tool_use"]
    assert streamed(sdk, **body).to_dict(exclude_none=True) == whole.to_dict(exclude_none=True)
    del body["max_tokens"]
    assert sdk.messages.count_tokens(**body).input_tokens == whole.usage.input_tokens


def test_sdk_objects_can_be_sent_back_and_linted(simulator, sdk):
    simulator.thinking = True
    simulator.script("", ["Looking.", call("f")], "Got {result}.")
    history = [
        user("Hello"),
        assistant(*streamed(sdk, **request()).content),
        user(result("toolu_01")),
    ]
    assert lint(history) == []
    assert sdk.messages.create(**request(*history)).content[-1].text == "Got ok."


@pytest.mark.parametrize("options", [{}, {"thread": False}, {"stream": True}])
def test_tool_runner(simulator, sdk, options):
    @anthropic.beta_tool
    def multiply(a: int, b: int) -> str:
        "Multiply two integers."
        return str(a * b)

    simulator.thinking = True
    body = request(user("What is 12 * 34 * 56?"), tools=[multiply], **options)
    final = sdk.beta.messages.tool_runner(**body).until_done()
    assert final.content[-1].text == f"The answer is {12 * 34 * 56}."
    assert simulator.rejected == []


def test_the_sdk_retries_an_outage_but_not_a_broken_policy(simulator, sdk):
    patient = sdk.with_options(max_retries=2)
    simulator.fail("rate_limit", times=2, seconds=0.001)
    assert patient.messages.create(**request()).stop_reason == "end_turn"
    simulator.policy(lambda view: 1 / 0)
    with pytest.raises(anthropic.UnprocessableEntityError, match="ZeroDivisionError"):
        patient.messages.create(**request())
    assert len(simulator.requests) == 4


def test_broken_streams_look_to_the_sdk_as_real_ones_do(simulator, sdk):
    simulator.fail("cut_stream")
    simulator.fail("stream_error")
    assert streamed(sdk, **request()).stop_reason is None
    with pytest.raises(anthropic.APIStatusError, match="overloaded_error") as raised:
        streamed(sdk, **request())
    assert raised.value.status_code == 200


def test_a_paused_turn_resumes(simulator, sdk):
    simulator.thinking = True
    simulator.script("", say("Searching.", stop_reason="pause_turn"), "Found it.")
    history = [user("Go"), assistant(*sdk.messages.create(**request(user("Go"))).content)]
    final = sdk.messages.create(**request(*history))
    assert final.content[-1].text == "Found it."
    sdk.messages.create(**request(*history, assistant(*final.content), user("Thanks")))


CLAUDETTE = """
import sys, anthropic, claudette

sdk = anthropic.Anthropic(base_url=sys.argv[1], api_key="any")
create = sdk.messages.create  # claudette passes a temperature, which the SDK no longer takes
sdk.messages.create = lambda *, temperature=None, **rest: create(**rest)

def add(a: int, b: int) -> int:
    "Add two integers."
    return a + b

def multiply(a: int, b: int) -> int:
    "Multiply two integers."
    return a * b

chat = claudette.Chat(cli=claudette.Client(sys.argv[2], cli=sdk), tools=[add, multiply])
print(list(chat.toolloop("What is (1234 + 5678) * 91?"))[-1].content[-1].text)
"""


@pytest.mark.skipif(not find_spec("claudette"), reason="claudette is not installed")
def test_claudette(simulator, tmp_path):
    program = tmp_path / "chat.py"  # in a process of its own, since claudette patches the SDK
    program.write_text(CLAUDETTE, encoding="utf-8")
    simulator.thinking = True
    command = [sys.executable, program, simulator.url, MODEL]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.stdout.strip() == "The answer is 628992.", done.stderr


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
@pytest.mark.parametrize(("stream", "words"), [(False, b"language model"), (True, b"message_stop")])
def test_curl(simulator, stream, words):
    command = [
        "curl",
        "-sSf",
        "--noproxy",
        "*",
        "-H",
        "x-api-key: any",
        "-H",
        "Expect: 100-continue",
    ]
    command += ["--data-binary", "@-", f"{simulator.url}/v1/messages"]
    body = json.dumps(request(stream=stream)).encode()
    assert words in subprocess.run(command, input=body, capture_output=True, check=True).stdout


def fields_by_tag(*unions):
    found = {}
    for member in filter(is_typeddict, (m for union in unions for m in get_args(union))):
        hints = get_type_hints(member)
        for tag in get_args(hints["type"]):
            for name in [tag] if isinstance(tag, str) else get_args(tag):
                found.setdefault(name, set()).update(hints)
    assert found
    return found


@pytest.mark.parametrize(
    ("ours", "unions"),
    [
        (shapes.BLOCKS, [types.ContentBlockParam, beta.BetaContentBlockParam]),
        (
            shapes.RESULT_BLOCKS,
            [types.tool_result_block_param.Content, beta.beta_tool_result_block_param.Content],
        ),
        (shapes.OPTIONS["thinking"], [types.ThinkingConfigParam, beta.BetaThinkingConfigParam]),
        (shapes.OPTIONS["tool_choice"], [types.ToolChoiceParam, beta.BetaToolChoiceParam]),
    ],
)
def test_every_block_and_field_of_the_sdk_is_known(ours, unions):
    assert {tag: set(shape.fields) for tag, shape in ours.items()} == fields_by_tag(*unions)


def test_every_tool_type_of_the_sdk_is_known():
    theirs = fields_by_tag(types.ToolUnionParam, beta.BetaToolUnionParam)
    assert set(theirs) == set(shapes.TOOL_TYPES)
    assert theirs["custom"] == set(shapes.CUSTOM_TOOL.fields)


def test_every_request_field_and_model_of_the_sdk_is_known():
    sent_as_headers = {"betas", "user_profile_id", "workspace_id"}
    for module in (types.message_create_params, beta.message_create_params):
        fields = set(module.MessageCreateParamsBase.__annotations__)
        assert fields - sent_as_headers <= set(shapes.REQUEST.fields)
    assert all(profile_of(name) in PROFILES.values() for name in get_args(get_args(types.Model)[0]))


def test_the_simulator_imports_no_sdk_and_no_client():
    code = (
        "import sys, agentscratch; before = set(sys.modules)\n"
        "import agentscratch.sim.fixture, agentscratch.cli.lint, agentscratch.cli.sim\n"
        "import agentscratch.sim.simulator, agentscratch.sim.rules.request\n"
        "print(*set(sys.modules) - before)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"anthropic", "pydantic", "jsonschema"} & set(loaded)
    ours = {name.split(".")[1] for name in loaded if name.startswith("agentscratch.")}
    assert ours - {"_runtime"} == {"sim", "cli"}


def test_the_pytest_plugin_loads_no_server():
    code = "import sys, agentscratch.sim.fixture; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert [name for name in loaded if "agentscratch.sim." in name] == ["agentscratch.sim.fixture"]
