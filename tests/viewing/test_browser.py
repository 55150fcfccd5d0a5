"""The page in Chromium, used as a person would use it."""

import shlex
import subprocess

import pytest
from onnx import helper

import exported
import onnxc
from pages import chromium
from support import ONNXC, write

pytestmark = pytest.mark.browser
expect = pytest.importorskip("playwright.sync_api").expect

NESTED = """g (float[N, 4] x, bool c) => (y) {
  # 😀 is two units to JavaScript
  h = Twice(Twice(x)[:, :2])
  if c { y = Neg(h) } else { y = Softmax(h) }
}
def Twice (a) => (b) { b = Concat <axis = 1> (a, Relu(a)) }
"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def show(browser, tmp_path):
    """A page may neither fail nor ask for anything."""
    context, faults = browser.new_context(viewport={"width": 1440, "height": 900}), []

    def show(*models, html=None):
        path = tmp_path / "page.html"
        path.write_text(html or onnxc.view(*models).html, encoding="utf-8")
        page = context.new_page()
        page.set_default_timeout(10_000)
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on("console", lambda each: each.type == "error" and faults.append(each.text))
        page.on(
            "request", lambda each: each.url.startswith(path.as_uri()) or faults.append(each.url)
        )
        page.goto(path.as_uri())
        return page

    yield show
    context.close()
    assert not faults


@pytest.fixture(scope="module")
def decoder():
    return exported.decoder()


def box(page, text):
    return page.locator(".box", has_text=text).first


def here(page):
    return page.locator("#crumbs [aria-current]")


def selected_source(page):
    return "".join(page.locator("#source .selected").all_text_contents())


def test_going_in_and_out(show, decoder):
    page = show(decoder)
    for each in page.locator(".box").all():
        expect(each).to_be_in_viewport(ratio=1)
    box(page, "Block × 4").click()
    box(page, "Attention").click()
    page.get_by_label("Which one").select_option(label="layers.2")
    expect(page.locator("#panel")).to_contain_text("layers.2.attn")
    page.reload()
    expect(page.locator("#panel")).to_contain_text("layers.2.attn")
    page.go_back()
    expect(page.locator("#panel")).to_contain_text("layers.0.attn")
    page.get_by_label("Back").click()
    expect(box(page, "Attention")).to_be_visible()
    page.locator("#crumbs button").first.click()
    expect(box(page, "Block × 4")).to_be_visible()


def test_the_keyboard_alone(show):
    page = show(NESTED)
    for key in ("ArrowDown", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(here(page)).to_have_text("Twice")
    page.keyboard.press("Escape")
    expect(page.locator(".box.selected")).to_contain_text("Twice")
    page.keyboard.press("/")
    page.keyboard.type("softm")
    page.keyboard.press("Enter")
    expect(page.locator(".box.selected")).to_contain_text("Softmax")
    expect(page.locator("#crumbs select option:checked")).to_have_text("else_branch")


def test_pan_zoom_and_theme(show):
    page = show(NESTED)
    target = box(page, "Slice")
    before = target.bounding_box()
    page.mouse.move(before["x"] + 5, before["y"] + 5)
    page.mouse.down()
    page.mouse.move(before["x"] + 65, before["y"] + 35, steps=3)
    page.mouse.up()
    assert target.bounding_box()["x"] == pytest.approx(before["x"] + 60, abs=2)
    expect(page.locator(".box.selected")).to_have_count(0)
    page.keyboard.press("-")
    assert target.bounding_box()["width"] == pytest.approx(before["width"] / 1.25, abs=2)
    page.get_by_text("Fit", exact=True).click()
    assert target.bounding_box() == pytest.approx(before, abs=2)
    expect(page.locator("#stage")).to_have_css("background-color", "rgb(248, 249, 251)")
    page.emulate_media(color_scheme="dark")
    expect(page.locator("#stage")).to_have_css("background-color", "rgb(18, 21, 28)")


def test_each_call_has_its_own_shapes_and_the_source_follows(show):
    page = show(NESTED)
    page.locator(".box", has_text="Twice").last.click()
    box(page, "Concat").click()
    expect(page.locator("#panel")).to_contain_text("float[N,2]")
    assert selected_source(page) == "Concat <axis = 1> (a, Relu(a))"
    page.locator("#source").get_by_text("Relu").click()
    expect(page.locator("#panel h1")).to_have_text("Relu")
    expect(page.locator("#panel")).to_contain_text("float[N,2]")
    page.locator("#source").get_by_text("Neg").click()
    expect(page.locator(".box.selected")).to_contain_text("Neg")


def test_an_export_and_its_readable_source(show, decoder):
    page = show(decoder)
    box(page, "Block × 4").click()
    page.get_by_label("Which one").select_option(label="layers.3")
    page.locator("#source").get_by_text("Softmax").click()
    expect(page.locator("#panel")).to_contain_text("in layers.3.attn")
    assert selected_source(page).startswith("Softmax")
    page.keyboard.press("Escape")
    assert selected_source(page).startswith("AttentionBlock(")


def test_the_panel_and_its_flag(show, decoder, tmp_path):
    page = show(decoder)
    page.fill("#search", "matmul layers.1.mlp.up")
    page.get_by_role("option", name="MatMul").click()
    panel = page.locator("#panel")
    for text in ("parameters960", "Matrix product", "Users", "float[24,40]"):
        expect(panel).to_contain_text(text)
    expect(panel.locator(".histogram i")).to_have_count(24)
    flag = shlex.split(panel.locator(".flag code").first.inner_text())
    subprocess.run(
        [*ONNXC, write(tmp_path / "m.onnx", decoder), *flag, "-o", tmp_path / "cut.onnx"],
        check=True,
    )
    assert onnxc.info(tmp_path / "cut.onnx")["outputs"][0]["type"].endswith(",40]")


def test_the_flag_to_start_from_keeps_the_inputs_that_are_needed(show):
    text = "g (float[2] x, float[2] k) => (y) { a = Relu(x * k)  y = a + x }"
    page = show(text)
    box(page, "Relu").click()
    expect(page.locator(".flag code").last).to_have_text("--from a --from x")


def test_colour_by_parameters(show, decoder):
    page = show(decoder)
    box(page, "Block × 4").click()
    page.select_option("#colour", "parameters")
    expect(box(page, "MLP").locator(".badge")).to_have_text("52%")  # 1,920 of 3,672


def test_a_broken_source(show):
    page = show(NESTED.replace("Softmax(h)", "Softmax(hh)"))
    expect(box(page, "If")).to_contain_text("1 error")
    expect(page.locator("#source [data-mark=error]")).to_have_text("hh")
    box(page, "If").click()
    box(page, "Softmax").click()
    expect(page.locator("#panel")).to_contain_text("hh is not defined")


def test_a_change_is_followed_down_to_its_layer(show, decoder):
    weights = exported.checkpoint()
    weights["layers.2.norm.weight"] = weights["layers.2.norm.weight"] + 1
    page = show(decoder, exported.decoder(weights))
    expect(box(page, "Block × 4")).to_contain_text("1 change")
    box(page, "Block × 4").click()
    expect(page.locator("#panel")).to_contain_text("24 of 24 elements differ, by at most 1")
    page.get_by_text("Before", exact=True).click()
    expect(page.locator("#crumbs option:checked")).to_have_text("layers.2 (changed)")


def test_names_stay_text(show):
    name = "</script></template><img src=x onerror=alert(1)>$data `id` '\"<!--"
    model = onnxc.compile("g (float[N] x) => (y) { t = Relu(x)  y = Neg(t) }")
    model.graph.name = model.producer_name = model.graph.node[0].name = name
    model.graph.node[0].output[0] = model.graph.node[1].input[0] = name
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = name
    model.graph.node.append(helper.make_node(name, ["y"], ["z"], domain=name, **{name: name}))
    model.graph.node.append(helper.make_node("constructor", ["z"], ["__proto__"]))
    page = show(model)
    for each in page.locator(".box").all():
        each.click()
    box(page, "Relu").click()
    assert shlex.split(page.locator(".flag code").first.text_content()) == ["--to", name]
    page.fill("#search", "img")
    expect(page.locator("#found")).to_contain_text(name)
    expect(page.locator("img")).to_have_count(0)


def test_in_a_notebooks_frame(show):
    page = show(html=f"<!doctype html><meta charset=utf-8>{onnxc.view(NESTED)._repr_html_()}")
    frame = page.frame_locator("iframe")
    box(frame, "Twice").click()
    expect(here(frame)).to_have_text("Twice")
    frame.get_by_label("Back").click()
    expect(box(frame, "Slice")).to_be_visible()
    assert "#" not in page.url
