"""Files in prompts and results: what is sent, what is refused, and what it is thought to cost."""

import base64
import io
import json
import random
import zlib

import pytest
from library_helpers import assistant, blocks, goes_on, results, text, use, user
from PIL import Image

from agentscratch import Agent, Limits, ProviderError, Reply, ToolResult, attachment
from agentscratch._wire.media import count_pages, longest_side
from agentscratch._wire.results import without_attachments
from agentscratch._wire.tokens import estimate_tokens
from agentscratch.sim import call

NOISE = random.Random(0).randbytes(216_000)


def picture(kind="PNG", size=(30, 20), mode="RGB", **options):
    Image.new(mode, size).save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def pdf(pages=1):
    return picture("PDF", save_all=True, append_images=[Image.new("RGB", (9, 9))] * (pages - 1))


@pytest.mark.parametrize("kind", ["png", "jpeg", "gif", "webp"])
def test_a_picture_is_known_by_its_bytes_whatever_its_name(kind, tmp_path):
    (path := tmp_path / "photo.txt").write_bytes(data := picture(kind))
    encoded = base64.b64encode(data).decode()
    source = {"type": "base64", "media_type": f"image/{kind}", "data": encoded}
    for given in (path, str(path), data, bytearray(data)):
        assert attachment(given, citations=True) == {"type": "image", "source": source}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_text_is_the_same_however_it_was_saved(encoding, newline, tmp_path):
    (path := tmp_path / "menu.md").write_text("Café\n5 €\n", encoding, newline=newline)
    source = {"type": "text", "media_type": "text/plain", "data": "Café\n5 €\n"}
    assert attachment(path) == {"type": "document", "source": source, "title": "menu.md"}


def test_attachments_reach_the_model_in_a_prompt(client, sim):
    files = [attachment(each, citations=True) for each in (picture(), pdf(), b"Open at nine.")]
    agent = Agent(client)
    assert agent.run([*files, "Hello"]).stop == "done"
    assert sim.requests[0]["messages"][0]["content"][:3] == json.loads(json.dumps(files))
    assert [each.get("citations") for each in files] == [None, *[{"enabled": True}] * 2]
    agent.run(files[0])
    assert agent.history[2] == user([files[0]])
    goes_on(agent, sim)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: b"PK\x03\x04" + NOISE, "report is not a PNG.*Convert it"),
        (lambda: b"RIFF\x24\x00\x00\x00WAVEfmt " + bytes(99), "report is not a PNG"),
        (lambda: picture("BMP"), "report is not a PNG"),
        (lambda: "Café au lait".encode("cp1252"), "report is not UTF-8"),
        (lambda: b"Open at\0 nine.", "report holds a NUL"),
        (lambda: b" \n", "report is empty"),
        (lambda: picture() + bytes(4 * 2**20), "report is over 3.75 MB"),
        (lambda: picture(size=(1, 8001)), "8,001 pixels"),
        (lambda: pdf() + bytes(24 * 2**20), "report is over 24 MB"),
    ],
)
def test_a_file_that_the_api_would_refuse_is_named_with_the_cause(make, words, tmp_path):
    (path := tmp_path / "report").write_bytes(make())
    with pytest.raises(ValueError, match=words):
        attachment(path)


def test_what_is_not_a_file(tmp_path):
    with pytest.raises(FileNotFoundError, match="gone.png"):
        attachment(tmp_path / "gone.png")
    with pytest.raises(ValueError, match="an address, not a path"):
        attachment("https://example.com/cat.png")
    with pytest.raises(TypeError, match="a path or bytes, not int"):
        attachment(3)


def sent_for(value, client, sim):
    sim.script("Look", call("look"), "Seen.")

    def look():
        "Look."
        return value

    agent = Agent(client, tools=[look])
    assert agent.run("Look").stop == "done" and sim.rejected == []
    return results(agent)[0]["content"]


def test_a_tool_may_return_an_attachment_or_a_pictures_bytes(client, sim):
    jpeg, report = picture("JPEG"), attachment(pdf())
    assert sent_for(jpeg, client, sim) == [attachment(jpeg)]
    assert sent_for(report, client, sim) == [report]
    assert sent_for(ToolResult(report), client, sim) == [report]
    assert sent_for(ToolResult(["A", jpeg]), client, sim) == [text("A"), attachment(jpeg)]
    assert sent_for([{"n": 1}, report], client, sim) == [text('{"n": 1}'), report]
    assert json.loads(sent_for(dict(report), client, sim)) == report  # a plain dict is data


@pytest.mark.parametrize(
    ("value", "sent"),
    [
        (NOISE, "[216,000 bytes of binary data, not shown.]"),
        ({"blob": NOISE}, '{"blob": "[216,000 bytes of binary data, not shown.]"}'),
        (b"%PDF-1.4" + b" " * 92, "[100 bytes of application/pdf data, not shown.]"),
        (b"caf\xe9 au lait " * 9, "caf\\xe9 au lait " * 9),
        (b"notes.txt\0" * 9, "notes.txt\0" * 9),
        (("é" * 99).encode("utf-16"), "é" * 99),
    ],
    ids=range(6),
)
def test_other_bytes_are_text_if_they_can_be_read_and_otherwise_a_note(value, sent):
    assert ToolResult(value).content == sent


def test_a_picture_that_is_too_large_to_send_is_a_note(client, sim):
    [note] = sent_for(picture(size=(9000, 1)), client, sim)
    assert "The tool ran" in note["text"] and "9,000 pixels" in note["text"]


@pytest.mark.parametrize("size", [(2400, 7), (7, 2400)])
@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("PNG", {}),
        ("GIF", {}),
        ("JPEG", {"comment": b"\xff\xc0" * 9}),
        ("JPEG", {"progressive": True}),
        ("WEBP", {}),
        ("WEBP", {"lossless": True}),
        ("WEBP", {"mode": "RGBA"}),
    ],
)
def test_a_pictures_size_is_read_from_its_header(kind, options, size):
    data = picture(kind, size, **options)
    assert longest_side(data) == 2400
    assert {longest_side(data[:end]) for end in range(250)} <= {0, 2400}


def test_a_pdf_is_estimated_by_its_pages(client):
    large = attachment(pdf() + NOISE)
    assert 2700 < estimate_tokens(large) < 5000  # recorded pages took 1,600 to 2,700
    assert 27_000 < estimate_tokens(attachment(pdf(10))) < 50_000
    agent = Agent(client, limits=Limits(max_input_tokens=10_000))
    assert agent.run([large, "Hello"]).stop == "done"


def test_pages_are_counted_inside_compressed_objects():
    objects = zlib.compress(b"<</Type/Pages/Count 3>>" + b"<</Type/Page/Parent 1 0 R>>" * 3)
    start = b"%PDF-1.5\n9 0 obj\n<</Type /ObjStm /N 4 /Filter /FlateDecode>>\nstream\r\n"
    assert count_pages(start + objects + b"\nendstream") == 3
    assert 0 < estimate_tokens(attachment(start + NOISE)) < 20_000  # as if encrypted


TOO_LARGE = "At least one of the image dimensions exceed max allowed size for many-image requests"


def test_of_25_screenshots_only_the_tall_one_is_dropped():
    shots = iter([picture(size=(9, 2400)), *(picture(size=(9, n)) for n in range(1, 25))])

    def screenshot() -> bytes:
        "Take a screenshot."
        return next(shots)

    def model(messages, system, tools):
        taken = blocks(messages, "tool_result")
        images = blocks(taken, "image")
        if len(images) > 20 and blocks(taken[:1], "image"):
            where = "messages.2.content.1.image.source.base64.data"
            raise ProviderError(f"{where}: {TOO_LARGE}: 2000 pixels", status=400)
        return Reply([use("a", "screenshot") if len(taken) < 25 else text("Done.")])

    agent = Agent(model, tools=[screenshot], limits=Limits(max_steps=27))
    assert agent.run("Go").stop == "done"
    assert [len(blocks([each], "image")) for each in results(agent)] == [0] + [1] * 24
    assert "2000 pixels" in results(agent)[0]["content"][0]["text"]


def album():
    """Pictures 1 to 6 pixels wide. The first two messages are one turn to the API."""
    a, b, c, d, e, f = (attachment(picture(size=(n, 1))) for n in range(1, 7))
    return [
        user("Look."),
        user([a, b]),
        assistant(use("x"), use("y")),
        user([ToolResult([c]).block("x"), ToolResult(["Two", d, e]).block("y")]),
        assistant(use("z")),
        user([ToolResult([f]).block("z")]),
    ]


def widths(history):
    images = blocks(history, "image") + blocks(blocks(history, "tool_result"), "image")
    return [longest_side(base64.b64decode(image["source"]["data"])) for image in images]


@pytest.mark.parametrize(
    ("complaint", "left"),
    [
        ("messages.0.content.2.image.source: Could not process", [1, 3, 4, 5, 6]),
        ("messages.2.content.1.tool_result.content.2.image.source: Bad", [1, 2, 3, 4, 6]),
        ("messages.2.content.4.image.source: Could not process", [1, 2, 6]),
        (f"messages.2.content.4.image.source: {TOO_LARGE}: 4 pixels", [1, 2, 3, 4]),
        ("messages.99.content.0.image.source: Bad", [1, 2, 3, 4, 5]),
        ("Could not process image", [1, 2, 3, 4, 5]),
    ],
)
def test_the_attachment_that_a_complaint_is_about_is_the_one_dropped(complaint, left):
    assert widths(without_attachments(history := album(), complaint)) == left
    assert history == album()


def test_a_rejected_attachment_in_the_new_prompt_is_for_its_sender_to_mend():
    history = [*album(), assistant(text("Seen.")), user([attachment(picture())])]
    assert without_attachments(history, "messages.6.content.0.image.source: Bad") is None
    assert without_attachments(history, f"{TOO_LARGE}: 25 pixels") is None
