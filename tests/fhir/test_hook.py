import gzip
import logging
import time
from datetime import timedelta

import pytest
from fastapi.testclient import TestClient
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from impact_risk.service.app import create_app
from impact_risk.service.cds_hooks.card import as_text
from impact_risk.service.cds_hooks.routes import example_hook
from impact_risk.service.cds_hooks.schemas import Cards, Discovery
from impact_risk.service.fhir.bundle import bundle_of
from impact_risk.service.fhir.examples import example_chart
from impact_risk.service.fhir.times import AsOf
from impact_risk.service.settings import Settings
from tests.fhir.charts import encounter, resource, searchset, sodium, warning
from tests.fhir.ehr import running_ehr
from tests.operations.support import total

HOOK = "/cds-services/mortality-risk"
TODAY = AsOf.today().day
CHART = example_chart(TODAY)
SUBJECT = {"reference": "Patient/example"}
FAILURE = resource("OperationOutcome", {"issue": [{"severity": "error", "code": "timeout"}]})


@pytest.fixture
def servers(store):
    """The service, two FHIR servers that it allows, and one that it does not.

    Each test has its own, since a fetch that one test abandons could otherwise arrive during the next.
    """
    with running_ehr(CHART) as ehr, running_ehr(CHART) as partner, running_ehr(CHART) as stranger:
        limits = {"fhir_fetch_seconds": 2, "max_bulk_body_bytes": 2**20}
        settings = Settings(store=store.root, fhir_servers=[ehr.url, f"{partner.url}/"], **limits)
        with TestClient(create_app(settings)) as client:
            yield client, ehr, partner, stranger


def call(server_url, prefetch=None):
    token = {"access_token": "secret", "token_type": "Bearer"}
    return example_hook() | {"fhirServer": server_url, "fhirAuthorization": token, "prefetch": prefetch}


def detail(response):
    assert response.status_code == 200, response.text
    (card,) = Cards.model_validate(response.json()).cards
    return card.detail


def adding(kind, *resources):
    body = example_hook()
    body["prefetch"][kind]["entry"] += bundle_of(list(resources))["entry"]
    return body


def test_the_whole_hook_against_a_server_that_pages(servers, caplog):
    client, ehr, *_ = servers
    caplog.set_level(logging.INFO)
    (service,) = Discovery.model_validate(client.get("/cds-services").json()).services
    assert (service.hook, f"/cds-services/{service.id}") == ("patient-view", HOOK)
    expected = detail(client.post(HOOK, json=call(ehr.url, example_hook()["prefetch"])))
    assert not ehr.requests

    queries = {
        key: query.replace("{{context.patientId}}", "example") for key, query in service.prefetch.items()
    }
    first_pages = {key: ehr.read(query) for key, query in queries.items()}
    pages = -(-len(CHART["Observation"]) // ehr.page_size)
    for prefetch, requests in (
        (None, pages + 3),
        (first_pages, pages - 1),
        (first_pages | {"Condition": FAILURE, "Encounter": bundle_of([FAILURE])}, pages + 1),
    ):
        ehr.reset()
        response = client.post(HOOK, json=call(ehr.url, prefetch))
        assert detail(response) == expected
        assert [token for _, token in ehr.requests] == ["Bearer secret"] * requests

    uuid = response.json()["cards"][0]["uuid"]
    feedback = {"card": uuid, "outcome": "overridden", "outcomeTimestamp": "2026-01-01T00:00:00Z"}
    feedback["overrideReason"] = {"userComment": "secret"}
    assert client.post(f"{HOOK}/feedback", json={"feedback": [feedback]}).status_code == 200
    assert (
        client.post(f"{HOOK}/feedback", json={"feedback": [feedback | {"outcome": "x"}]}).status_code == 422
    )
    assert f"Card {uuid} was overridden." in caplog.messages
    assert not [line for line in caplog.messages if "example" in line or "secret" in line]


def test_a_call_that_the_model_refuses_is_counted_once(servers):
    client, *_ = servers
    body = adding("Observation", sodium(112, TODAY.isoformat(), subject=SUBJECT))
    assert client.post(HOOK, json=body).json() == {"cards": []}
    assert total(client.get("/metrics").text, "impact_refusals_total", code="out_of_scope") == 1


def test_the_card(client, extract):
    body = example_hook()
    observations = [entry["resource"] for entry in body["prefetch"]["Observation"]["entry"]]
    long_ago = (TODAY - timedelta(days=1000)).isoformat()
    next(each for each in observations if each["id"] == "rdw")["effectiveDateTime"] = long_ago
    inputs = extract(bundle_of(list(body["prefetch"].values())), as_of="")["inputs"]
    score = client.post("/score", json={"model": "ehr", "inputs": inputs}).json()
    shap = client.post("/explain/shap", json={"model": "ehr", "inputs": inputs, "reference": "peers"}).json()

    (card,) = client.post(HOOK, json=body).json()["cards"]
    assert card["summary"].endswith(f"within 5 years: {score['frequency']['text']}")
    html = MarkdownIt().render(card["detail"])
    for expected in (score["peers"]["summary"], "Needs special equipment", f"RDW ({long_ago})"):
        assert expected in html
    for factor in shap["attributions"][:5]:
        line = next(line for line in html.splitlines() if line.startswith(f"<li>{factor['label']}: "))
        assert ("raises" if factor["attribution"] > 0 else "lowers") in line


@given(st.text("ab1 \n\\`*_[]()<>&|~#!:/.-+=@w;", min_size=1).filter(str.strip))
@example("![x](https://example.org/a.png) <img src=x> **b** &amp; `c`")
@example("1. a")
@example("1.")
def test_text_stays_text(words):
    *_, inline, _, _, _ = tokens = (
        MarkdownIt().enable(["table", "strikethrough"]).parse(f"- {as_text(words)}")
    )
    assert len(tokens) == 7
    assert [(each.type, each.content) for each in inline.children] == [("text", " ".join(words.split()))]


def test_the_charts_own_words_do_not_reach_the_card(client):
    markup = "[x](https://example.org)"
    results = [
        sodium(value, TODAY.isoformat(), subject=SUBJECT, id=f"{markup}{value}") for value in (135, 144)
    ]
    results[0]["valueQuantity"]["unit"] = results[0]["code"]["text"] = markup
    shown = detail(client.post(HOOK, json=adding("Observation", *results)))
    assert ("disagree" in shown, "example.org" in shown) == (True, False)


@pytest.mark.parametrize(
    "user", ["Patient/example", "https://example.org/Patient/1", "RelatedPerson/2", "example"]
)
def test_no_card_for_the_patient_or_their_proxy(client, user):
    body = example_hook() | {"context": {"userId": user, "patientId": "example"}}
    assert client.post(HOOK, json=body).json() == {"cards": []}


def test_no_card_out_of_scope_or_on_too_little(client):
    bodies = [
        adding("Encounter", encounter("IMP", TODAY.isoformat(), status="in-progress", subject=SUBJECT)),
        adding("Observation", sodium(112, TODAY.isoformat(), subject=SUBJECT)),
        *(example_hook() for _ in range(3)),
    ]
    bodies[2]["prefetch"]["Patient"]["deceasedBoolean"] = True
    bodies[3]["prefetch"]["Patient"]["birthDate"] = str(TODAY.year - 10)
    bodies[4]["prefetch"]["Observation"] = None
    assert [client.post(HOOK, json=body).json() for body in bodies] == [{"cards": []}] * 5


def test_null_means_none_and_anothers_list_means_nothing(client):
    body = example_hook()
    body["prefetch"]["Condition"] = None
    assert "Stroke" not in detail(client.post(HOOK, json=body)).partition("**Missing**")[2]
    body["prefetch"]["Condition"] = bundle_of(
        [CHART["Condition"][0] | {"subject": {"reference": "Patient/x"}}]
    )
    assert "Stroke" in detail(client.post(HOOK, json=body)).partition("**Missing**")[2]


@pytest.mark.parametrize(
    ("search", "is_whole"),
    [
        (searchset("Condition?patient=example", warning("processing")), True),
        (bundle_of([warning("suppressed")], "searchset"), False),
        (bundle_of(CHART["Condition"], "searchset") | {"meta": {"tag": [{"code": "SUBSETTED"}]}}, False),
        (searchset("Condition?patient=example&code=I10", *CHART["Condition"]), False),
    ],
)
def test_an_incomplete_list_gives_a_card_with_no_denials(client, search, is_whole):
    body = example_hook()
    body["prefetch"]["Condition"] = search
    missing = detail(client.post(HOOK, json=body)).partition("**Missing**")[2]
    assert ("Cancer" in missing, "Conditions are incomplete" in missing) == (not is_whole, not is_whole)
    assert "Hospital stay" not in missing


def test_nothing_is_fetched_by_default(client, servers):
    ehr = servers[1]
    assert client.post(HOOK, json=call(ehr.url)).status_code == 412
    assert client.post(HOOK, json=call(None)).status_code == 412
    assert not ehr.requests


def outside(ehr, stranger):
    """Addresses, all of these two servers, that the allow-list must refuse."""
    climbs = ("..", "%2e%2e", "..;x", "%252e%252e", "a%2f..%2f..", "a%5c..%5c..")
    return [
        stranger.url,
        stranger.url.removeprefix("http:"),
        f"{ehr.origin}@{stranger.url.removeprefix('http://')}",
        ehr.url.replace("//", "//user:word@"),
        f"{ehr.url}-other",
        ehr.origin,
        *(f"{ehr.url}/{climb}/other" for climb in climbs),
        "http://127.0.0.1:port/",
    ]


def test_only_allowed_servers_are_asked(servers):
    client, ehr, _, stranger = servers
    for url in outside(ehr, stranger):
        paged = example_hook()["prefetch"]
        paged["Condition"]["link"] = [{"relation": "next", "url": url}]
        for body in (call(url), call(ehr.url, paged)):
            response = client.post(HOOK, json=body)
            assert (response.status_code, "IMPACT_FHIR_SERVERS" in response.text) == (412, True), url
    assert not ehr.requests
    for url in outside(ehr, stranger):
        ehr.interfere = lambda _, url=url: (302, {"Location": url}, b"")
        assert "a redirect is not within" in client.post(HOOK, json=call(ehr.url)).text, url
    assert not stranger.requests
    assert not [path for path, _ in ehr.requests if "other" in path]


def test_an_id_cannot_change_the_query(servers):
    client, ehr, *_ = servers
    for patient_id in ("..", "a/../b", "a&patient=b", "a,b", "a\n"):
        body = call(ehr.url) | {"context": {"userId": "Practitioner/1", "patientId": patient_id}}
        assert client.post(HOOK, json=body).status_code == 422
    assert not ehr.requests


def test_another_allowed_server_is_followed_without_the_token(servers):
    client, ehr, partner, _ = servers
    ehr.interfere = lambda path: "Condition" in path and (307, {"Location": partner.origin + path}, b"")
    assert detail(client.post(HOOK, json=call(ehr.url)))
    assert [token for _, token in partner.requests] == [None]


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ((401, {}, FAILURE), "answered 401"),
        ((200, {}, FAILURE), "is an error"),
        ((200, {}, b"<html>"), "not JSON"),
        ((200, {"Content-Encoding": "gzip"}, b"plain"), "cannot be read"),
        ((200, {"Content-Encoding": "gzip"}, gzip.compress(b" " * 2**21)), "larger than"),
        ((302, {"Location": "Condition"}, b""), "answered 302"),
        (
            (200, {}, bundle_of([]) | {"link": [{"relation": "next", "url": "Condition?page=2"}]}),
            "in a circle",
        ),
        (None, "more than 2 s"),
    ],
)
def test_a_server_that_fails_gives_412(servers, answer, cause):
    client, ehr, *_ = servers
    ehr.interfere = lambda path: "Condition" in path and (answer or time.sleep(3))
    response = client.post(HOOK, json=call(ehr.url))
    assert (response.status_code, response.json()["code"]) == (412, "chart_unavailable")
    assert cause in response.json()["detail"]
