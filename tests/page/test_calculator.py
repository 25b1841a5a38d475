"""The page in Chromium, against a real server."""

import io
import re
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect
from pypdf import PdfReader

from tests.page.chromium import DESKTOP, PHONE
from tests.page.conftest import MARKUP

SIZES = pytest.mark.parametrize("size", [PHONE, DESKTOP], ids=["phone", "desktop"])


def assert_matches_the_api(calculator, api):
    score = api.post("/score", json=calculator.body()).json()
    people, out_of = round(score["risk"] * 100), 100
    if score["risk"] < 0.01:
        people, out_of = round(score["risk"] * 1000), 1000
    page = calculator.page
    expect(page.locator("#summary")).to_be_visible()
    assert calculator.text("#summary") == score["summary"]
    assert calculator.text("#frequency") == score["frequency"]["text"]
    assert page.locator("#figures path").count() == out_of
    assert page.locator("#figures .marked").count() == people
    assert page.locator("#horizons b").all_text_contents() == [*(score["words_by_horizon"] or {}).values()]
    assert calculator.text("#peers").startswith(score["peers"]["summary"] if score["peers"] else "")
    return score


def assert_shows_the_api_chart(calculator, api, place, path):
    body = calculator.body(path)
    assert body["inputs"] == calculator.inputs()
    assert body.get("horizon_years") == calculator.body().get("horizon_years")
    chart = ElementTree.fromstring(api.post(path, json=body, headers={"Accept": "image/svg+xml"}).text)
    assert calculator.text(f"#{place} svg") == "".join(chart.itertext())


def open_details(calculator):
    for place in ("curve", "lime"):
        calculator.page.click(f"#{place}-details summary")
        calculator.page.wait_for_selector(f"#{place} svg")


@SIZES
@pytest.mark.parametrize("model", ["public", "professional", "combined", "ehr", "own"])
def test_the_example_shows_the_apis_numbers_and_charts(visit, api, model, size):
    calculator = visit(model, size, "en-US" if size is PHONE else "en-GB").load_example()
    open_details(calculator)
    score = assert_matches_the_api(calculator, api)
    example = api.get(f"/models/{model}").json()["example"]
    assert score["risk"] == api.post("/score", json={"model": model, "inputs": example}).json()["risk"]
    for place in ("shap", "lime", "curve"):
        assert_shows_the_api_chart(calculator, api, place, f"/explain/{place}")
    assert_shows_the_api_chart(calculator, api, "consistency", "/consistency")
    overflowing = calculator.page.evaluate("""() => [...document.querySelectorAll(".chart text")]
        .filter((text) => text.getBBox().x < 0 || text.getBBox().x + text.getBBox().width > 360)
        .map((text) => text.textContent)""")
    assert overflowing == []


@SIZES
def test_axe_finds_nothing_when_empty_answered_or_wrong(visit, size):
    calculator = visit(size=size)
    calculator.assert_accessible()
    open_details(calculator.load_example().type("age", "87").ready())
    expect(calculator.question("age").locator(".warning")).to_contain_text("unusual")
    calculator.assert_accessible()
    expect(calculator.type("pulse", "900").question("pulse").locator(".error")).to_be_visible()
    calculator.assert_accessible()


def test_a_small_risk_is_of_1000_and_unknowns_are_listed(visit, api):
    calculator = visit().type("age", "20").pick("sex", "Female").ready()
    calculator.page.get_by_role("radio", name="Within 1 year").check()
    assert calculator.body()["horizon_years"] == 1
    assert calculator.inputs() == {"age": {"value": 20, "unit": "a"}, "sex": "female"}
    assert assert_matches_the_api(calculator, api)["frequency"]["out_of"] == 1000
    assert "Upper arm circumference" in calculator.text("#unknown")
    assert calculator.text("#basis") == "Based on 2 of 19 answers."
    assert "Weight at 25" not in calculator.text("#unknown")


def test_the_waterfall_is_against_peers_or_everyone(visit, api):
    calculator = visit().load_example()
    assert "peers (male, age 65-69)" in calculator.text("#shap title")
    calculator.page.get_by_role("radio", name="Against everyone").check()
    assert calculator.body("/explain/shap")["reference"] == "population"
    assert_shows_the_api_chart(calculator, api, "shap", "/explain/shap")


def test_what_does_not_apply_is_skipped(visit):
    calculator = visit().load_example()
    assert calculator.inputs()["months_in_current_job"] == 0
    expect(calculator.boxes("months_in_current_job")).to_have_count(0)
    calculator.pick("months_in_current_job", "Yes").type("months_in_current_job", "3", "4")
    assert calculator.inputs()["months_in_current_job"] == {"value": 40, "unit": "mo"}
    assert calculator.pick("months_in_current_job", "No").inputs()["months_in_current_job"] == 0
    assert "months_in_current_job" not in calculator.pick("months_in_current_job", "Don't know").inputs()

    assert "weight_at_25" not in calculator.type("age", "24").inputs()
    expect(calculator.question("weight_at_25")).to_be_hidden()
    assert calculator.type("age", "25").inputs()["weight_at_25"] == {"value": 75, "unit": "kg"}


def test_the_income_ratio_is_worked_out_in_the_us_only(visit):
    calculator = visit().load_example()
    menus = calculator.question("income_poverty_ratio").get_by_role("combobox")
    menus.nth(1).select_option(label="4")
    # The 2026 guidelines for four people are $33,000, and $41,250 in Alaska.
    assert calculator.type("income_poverty_ratio", "$49,500").inputs()["income_poverty_ratio"] == 1.5
    menus.first.select_option(label="Alaska")
    assert calculator.inputs()["income_poverty_ratio"] == 1.2
    assert calculator.type("income_poverty_ratio", "900000").inputs()["income_poverty_ratio"] == 5
    menus.nth(1).select_option(label="Don't know")
    expect(calculator.question("income_poverty_ratio").locator(".error")).to_contain_text(
        "size of your family"
    )
    menus.first.select_option(label="Outside the 50 US states and DC")
    assert "income_poverty_ratio" not in calculator.inputs()
    expect(calculator.boxes("income_poverty_ratio")).to_have_count(0)


def test_switching_units_converts_and_never_moves_the_risk(visit, api):
    calculator = visit(locale="en-US").load_example().type("height", "5", "10").type("greatest_weight", "200")
    assert calculator.inputs()["height"] == {"value": 70, "unit": "[in_i]"}
    risk = api.post("/score", json=calculator.body()).json()["risk"]
    calculator.page.get_by_role("radio", name="Metric").check()
    assert calculator.inputs()["greatest_weight"] == {"value": 90.718474, "unit": "kg"}
    expect(calculator.boxes("height")).to_have_value("177.8")
    expect(calculator.boxes("greatest_weight")).to_have_value("90.72")
    assert api.post("/score", json=calculator.body()).json()["risk"] == risk
    calculator.page.get_by_role("radio", name="US units").check()
    expect(calculator.boxes("greatest_weight")).to_have_value("200")


def test_a_height_that_could_be_read_two_ways_is_refused(visit):
    calculator = visit(locale="en-US").load_example()
    for feet, inches in (("5.10", ""), ("5", "70")):
        error = calculator.type("height", feet, inches).question("height").locator(".error")
        expect(error).to_contain_text("Enter whole ft, and what is left over as in.")
        assert calculator.type("height", "", "70").inputs()["height"]["value"] == 70


def test_a_fields_own_unit_menu_says_what_was_typed(visit):
    calculator = visit("professional", locale="en-US").load_example().type("creatinine", "97")
    expect(calculator.question("creatinine").locator(".error")).to_contain_text("µmol/L")
    calculator.question("creatinine").get_by_role("combobox").select_option(label="µmol/L")
    assert calculator.inputs()["creatinine"] == {"value": 97, "unit": "umol/L"}
    assert calculator.type("rdw", " 14,5 ").inputs()["rdw"]["value"] == 14.5


def test_every_optional_question_takes_dont_know(visit):
    calculator = visit().load_example()
    calculator.question("income_poverty_ratio").get_by_role("combobox").first.select_option(
        label="Don't know"
    )
    for label in calculator.page.locator("label.unknown").all():
        if label.is_visible():
            label.click()
    assert set(calculator.inputs()) == {"age", "sex"}


def test_errors_stand_beside_their_fields_and_take_the_result_away(visit):
    calculator = visit().load_example()
    wrong = {
        "age": ("95", "Age of 95 years is outside"),
        "diastolic_bp": ("139", "must be below Systolic blood pressure"),
        "pulse": ("7o", "Enter a number"),
        "greatest_weight": ("1,100", "without the comma"),
    }
    for name, (text, _) in wrong.items():
        calculator.type(name, text)
    for name, (_, message) in wrong.items():
        expect(calculator.question(name).locator(".error")).to_contain_text(message)
        expect(calculator.boxes(name)).to_have_attribute("aria-invalid", "true")
    assert not re.search(r"\d of 1", calculator.text("#result") + calculator.text("#bar"))
    calculator.page.locator("#notice").get_by_role("button", name="Pulse").click()
    expect(calculator.boxes("pulse")).to_be_focused()
    expect(calculator.load_example().page.locator(".question .error")).to_have_count(0)


def test_an_old_answer_is_withdrawn_at_once_and_never_wins(visit, api):
    calculator, held = visit().load_example(), []
    page = calculator.page
    page.route("**/consistency", lambda route: held.append(route), times=1)
    with page.expect_request("**/consistency"):
        calculator.type("age", "40")
        assert not page.locator("#summary").is_visible()
        assert calculator.text("#status") == ""
    shown = calculator.type("age", "80").ready().text("#result")
    with page.expect_event("requestfinished", lambda request: request == held[0].request):
        held[0].continue_()
    page.wait_for_timeout(200)
    assert calculator.text("#result") == shown
    assert "age 80" in assert_matches_the_api(calculator, api)["peers"]["group"]


def test_a_lost_connection_shows_no_result_and_can_be_retried(visit, api):
    calculator = visit().load_example()
    calculator.page.route("**/explain/shap", lambda route: route.abort(), times=1)
    calculator.pick("cancer", "Yes")
    expect(calculator.page.locator("#notice")).to_contain_text("could not be reached")
    expect(calculator.page.locator("#summary")).to_be_hidden()
    calculator.page.get_by_role("button", name="Try again").click()
    assert_matches_the_api(calculator, api)


def test_answers_follow_from_one_model_to_another_until_cleared(visit):
    calculator = visit().type("age", "55").pick("sex", "Female").pick("cancer", "Yes").ready()
    assert set(calculator.choose_model("ehr").inputs()) == {"age", "sex", "cancer"}
    calculator.choose_model("professional").page.get_by_role("button", name="Clear").click()
    expect(calculator.page.locator("#notice")).to_contain_text("required")
    assert set(calculator.choose_model("ehr").type("age", "55").pick("sex", "Male").inputs()) == {
        "age",
        "sex",
    }


def test_another_cohorts_model_gets_a_form_and_its_text_stays_text(visit):
    calculator = visit("own").load_example()
    assert MARKUP in calculator.text("#summary")
    assert calculator.page.locator("img").count() == 0
    for absent in ("#horizons", "#reference", "#peers"):
        expect(calculator.page.locator(absent)).to_be_hidden()
    assert calculator.type("visits", "-2.5").inputs()["visits"] == -2.5
    assert "dose" not in calculator.pick("treated", "No").inputs()
    calculator.assert_accessible()


def test_the_keyboard_is_enough(visit, api):
    calculator = visit(model=None)
    page = calculator.page
    page.wait_for_selector(".question")

    def tab_to(selector):
        for _ in range(12):
            page.keyboard.press("Tab")
            if page.evaluate("(selector) => document.activeElement.matches(selector)", selector):
                return
        pytest.fail(f"Tab does not reach {selector}")

    tab_to("[data-input=age] input")
    page.keyboard.type("70\n")
    tab_to("[data-input=sex] input")
    page.keyboard.press("Space")
    calculator.ready()
    page.locator(".skip").press("Enter")
    tab_to("[name=horizon]")
    page.keyboard.press("ArrowDown")
    assert assert_matches_the_api(calculator, api)["horizon_years"] == 10
    expect(page.get_by_role("radio", name="Within 10 years")).to_be_focused()


def test_a_phone_keeps_the_risk_in_sight(visit):
    calculator = visit(size=PHONE).load_example()
    calculator.question("pulse").scroll_into_view_if_needed()
    expect(calculator.page.locator("#status")).to_be_in_viewport()
    assert calculator.text("#status") == f"{calculator.text('#frequency')} within 5 years"


@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_the_longest_result_prints_on_one_page(visit, paper):
    calculator = visit("ehr").load_example()
    for name, text in {
        "age": "88",
        "sodium": "121",
        "platelets": "990",
        "alt": "490",
        "pulse": "139",
        "bmi": "",
    }.items():
        calculator.type(name, text)
    open_details(calculator.ready())
    (sheet,) = PdfReader(io.BytesIO(calculator.page.pdf(format=paper))).pages
    printed = " ".join(sheet.extract_text().split())
    for expected in (calculator.text("#summary"), "All together", "LIME", "unusual", "not causes", "990"):
        assert expected in printed


def test_nothing_typed_is_in_a_url_or_kept(visit, url):
    calculator = visit().load_example().type("income_poverty_ratio", "71234").type("age", "58\n").ready()
    page = calculator.page
    assert page.url == f"{url}/"
    for request in calculator.requests:
        assert re.fullmatch(rf"{url}/[a-z/.]*", request.url)
        assert "71234" not in (request.post_data or "")
    assert page.context.storage_state(indexed_db=True) == {"cookies": [], "origins": []}
    assert page.evaluate("async () => sessionStorage.length + (await caches.keys()).length") == 0
    page.goto(f"{url}/health/ready")
    page.go_back()
    expect(calculator.boxes("age")).to_have_value("")


def test_it_works_behind_a_path_prefix(visit, url, api):
    calculator = visit(model=None, at="about:blank")

    def proxy(route):
        assert route.request.url.startswith(f"{url}/risk/")
        route.fulfill(response=route.fetch(url=route.request.url.replace("/risk/", "/")))

    calculator.page.route("**", proxy)
    calculator.page.goto(f"{url}/risk/")
    assert_matches_the_api(calculator.choose_model("public").load_example(), api)


def test_the_policy_blocks_inline_script(visit):
    calculator = visit()
    with calculator.page.expect_console_message():
        calculator.page.evaluate("""() => document.body.append(
            Object.assign(document.createElement("script"), {textContent: "window.ran = true"}))""")
    assert calculator.page.evaluate("window.ran") is None
    assert calculator.complaints.pop()


def test_swagger_ui_needs_nothing_outside_and_its_examples_run(visit, url):
    visitor = visit(model=None, at=f"{url}/docs")
    for name in ("score", "explain_shap", "explain_curve"):
        operation = visitor.page.locator(f"#operations-predictions-{name}")
        operation.locator(".opblock-summary-control").click()
        operation.get_by_role("button", name="Try it out").click()
        operation.get_by_role("button", name="Execute").click()
        answer = operation.locator(".live-responses-table tbody")
        expect(answer.locator(".response-col_status")).to_have_text("200", timeout=30_000)
        expect(answer).to_contain_text('"risk"')
    assert [each.url for each in visitor.requests if not each.url.startswith((f"{url}/", "data:"))] == []
