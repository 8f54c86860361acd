"""The page's API and the SPARQL 1.1 Protocol's query operation."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import QueryParams
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from kgc_store.errors import InputError, KgcError
from kgc_store.publish.library import GRAPH_PARAMETERS, library, purpose, user_parameters
from kgc_store.store import StoreBusyError
from kgc_store.web.answering import Answering, LimitError, Question
from kgc_store.web.desk import Desk, Filter

MOST_BODY_BYTES = 1_000_000
SHOWN_ROWS = 500
_READ_ONLY = "this endpoint is read-only, and takes no updates"


def build_app(desk: Desk, answering: Answering) -> Starlette:
    def overview(request: Request) -> Response:
        with suppress(StoreBusyError):  # a sync is at work, and the list in memory stands until it has ended
            desk.refresh()
        return JSONResponse(desk.overview())

    def predictions(request: Request) -> Response:
        given = request.query_params
        try:
            numbers = float(given.get("least") or 0), float(given.get("most") or 1), max(int(given.get("offset", 0)), 0)
        except ValueError:
            raise InputError("least, most and offset must be numbers") from None
        texts = given.get("show", "open"), given.get("search", "")[:200], given.get("predicate", "")
        return JSONResponse(desk.listing(Filter(*texts, *numbers)))

    def evidence(request: Request) -> Response:
        return JSONResponse(desk.evidence(request.query_params.get("prediction", "")))

    async def verdict(request: Request) -> Response:
        prediction, decided, sampled = await _json(request, prediction=str, verdict=str | None, sampled=bool)
        reviewer = request.scope.get("reviewer")
        return JSONResponse(await run_in_threadpool(desk.judge, prediction, decided, sampled, reviewer))

    def queries(request: Request) -> Response:
        named = []
        for name, text in library().items():
            for role, graph in zip(GRAPH_PARAMETERS, desk.job.output.graphs, strict=True):
                text = text.replace(f"<urn:kgc:{role}>", f"<{graph}>")  # binding would drop the comments
            parameters = [each for each in user_parameters(library()[name]) if each != "limit"]
            named.append({"name": name, "purpose": purpose(text), "text": text, "parameters": parameters})
        return JSONResponse(named)

    def table(text: str, values: dict[str, Any], of_output: bool) -> dict[str, Any]:
        values = desk.parameters({name: str(value) for name, value in values.items()})
        question = Question(text, of_output=of_output, values=values, prefixes=desk.names.prefixes, as_table=True)
        answer: dict[str, Any] = json.loads(answering.answer(question)[0])
        rows = answer.pop("results", {}).get("bindings", [])
        iris = (term["value"] for row in rows[:SHOWN_ROWS] for term in row.values() if term["type"] == "uri")
        return answer | {"rows": rows[:SHOWN_ROWS], "total": len(rows), "labels": desk.label(iris)}

    async def query(request: Request) -> Response:
        return JSONResponse(await run_in_threadpool(table, *await _json(request, text=str, values=dict, library=bool)))

    async def sparql(request: Request) -> Response:
        given = await _protocol_parameters(request)
        question = Question(
            given["query"],
            _accepted(request.headers.get("accept", "")),
            of_output=given.get("store") == "output",
            prefixes=desk.names.prefixes,
            default_graphs=given.getlist("default-graph-uri"),
            named_graphs=given.getlist("named-graph-uri"),
        )
        body, media_type = await run_in_threadpool(answering.answer, question)
        return Response(body, media_type=media_type, headers={"Vary": "Accept"})

    routes = [
        Route("/api/overview", overview),
        Route("/api/predictions", predictions),
        Route("/api/evidence", evidence),
        Route("/api/verdict", verdict, methods=["POST"]),
        Route("/api/queries", queries),
        Route("/api/query", query, methods=["POST"]),
        Route("/sparql", sparql, methods=["GET", "POST"]),
        Mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True)),
    ]
    return Starlette(routes=routes, exception_handlers={KgcError: _failure})


def _failure(request: Request, error: Exception) -> Response:
    if isinstance(error, StoreBusyError):
        return PlainTextResponse("a sync or another command is using the store; try again", 503, {"Retry-After": "5"})
    status = 400 if isinstance(error, InputError) else 422 if isinstance(error, LimitError) else 502
    return PlainTextResponse(str(error), status)


def _media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


async def _text(request: Request) -> str:
    body = bytearray()
    async for chunk in request.stream():
        if len(body := body + chunk) > MOST_BODY_BYTES:
            raise HTTPException(413, f"a request may have {MOST_BODY_BYTES:,} bytes")
    try:
        return body.decode("utf-8-sig")
    except UnicodeError:
        raise InputError("the request is not UTF-8 text") from None


async def _json(request: Request, **kinds: Any) -> list[Any]:
    """The values of these keys. A foreign page cannot send this media type without the browser asking first."""
    if _media_type(request) != "application/json":
        raise HTTPException(415, "send application/json")
    with suppress(ValueError, TypeError, KeyError, RecursionError):
        given = json.loads(await _text(request))
        json.dumps(given, ensure_ascii=False).encode()  # half a surrogate pair is no text
        if all(isinstance(given[key], kind) for key, kind in kinds.items()):
            return [given[key] for key in kinds]
    raise InputError(f"send a JSON object with {', '.join(kinds)}")


async def _protocol_parameters(request: Request) -> QueryParams:
    pairs = request.query_params.multi_items()
    if request.method == "POST":
        match _media_type(request):
            case "application/sparql-query":
                pairs.append(("query", await _text(request)))
            case "application/x-www-form-urlencoded":
                pairs += parse_qsl(await _text(request))
            case "application/sparql-update":
                raise HTTPException(403, _READ_ONLY)
            case _:
                raise HTTPException(415, "send application/sparql-query, or a form")
    given = QueryParams([*pairs])
    if "update" in given:
        raise HTTPException(403, _READ_ONLY)
    if len(given.getlist("query")) != 1:
        raise InputError("send one query, as the parameter query")
    return given


def _accepted(header: str) -> list[str]:
    def quality(item: str) -> float:
        found = re.search(r";\s*q=([01](\.\d*)?)", item)
        return float(found[1]) if found else 1

    items = sorted(filter(quality, header.lower().split(",")), key=quality, reverse=True)
    return [item.partition(";")[0].strip() for item in items]
