"""The addresses of a researcher's questions."""

import asyncio
import io
from collections.abc import Callable
from concurrent.futures import Executor
from typing import TYPE_CHECKING, TypeVar

import msgspec
from aiohttp import web

from deadpan.web.bodies import html_page, json_body
from deadpan.web.pages import Pages

if TYPE_CHECKING:
    from deadpan.web.answers import Answers

T = TypeVar("T")
QUESTIONS = ("estimate", "compare", "subjects", "phrases")
PAGES = ("/label", *(f"/{name}" for name in QUESTIONS))
_DOWNLOADS = {"csv": "text/csv", "json": "application/json", "pdf": "application/pdf"}


class _Label(msgspec.Struct):
    sample: int
    item: str
    name: str
    sarcastic: bool | None


class Questions:
    """Questions read every post, so they wait their turn on `slow`. Labelling does not."""

    def __init__(self, pages: Pages, slow: Executor, quick: Executor) -> None:
        self._pages, self._slow, self._quick = pages, slow, quick

    def routes(self) -> list[web.RouteDef]:
        question = f"/{{question:{'|'.join(QUESTIONS)}}}"
        return [
            web.get(question, self._page),
            web.get(f"{question}.{{ending:{'|'.join(_DOWNLOADS)}}}", self._download),
            web.post("/sample", self._draw),
            web.get("/sample.csv", self._sheet),
            web.get("/label", self._labelling),
            web.post("/label", self._label),
        ]

    async def _page(self, request: web.Request) -> web.Response:
        question = request.match_info["question"]
        return html_page(await self._ask(self._slow, lambda a: a.page(question, request.query)))

    async def _download(self, request: web.Request) -> web.Response:
        question, ending = request.match_info["question"], request.match_info["ending"]

        def made(answers: "Answers") -> bytes:
            answer = answers.answer(question, request.query)
            if ending == "pdf":
                from deadpan.analysis.plots import write

                write(answer.figure(), figure := io.BytesIO(), ending)
                return figure.getvalue()
            return (
                answer.as_csv().encode("utf-8-sig")
                if ending == "csv"
                else msgspec.json.encode(answer)
            )

        return _file(await self._ask(self._slow, made), question, ending)

    async def _draw(self, request: web.Request) -> web.Response:
        form = await json_body(request, dict[str, str])
        await self._ask(self._slow, lambda answers: answers.draw(form))
        return web.Response(status=204)

    async def _sheet(self, request: web.Request) -> web.Response:
        return _file(
            await self._ask(self._quick, lambda a: a.sheet(request.query)), "sample", "csv"
        )

    async def _labelling(self, request: web.Request) -> web.Response:
        return html_page(await self._ask(self._quick, lambda a: a.labelling(request.query)))

    async def _label(self, request: web.Request) -> web.Response:
        label = msgspec.structs.astuple(await json_body(request, _Label))
        await self._ask(self._quick, lambda answers: answers.label(*label))
        return web.Response(status=204)

    async def _ask(self, threads: Executor, work: Callable[["Answers"], T]) -> T:
        def loaded() -> T:
            # A daemon that is never asked never loads the libraries of statistics.
            from deadpan.web.answers import Answers

            return work(Answers(self._pages))

        return await asyncio.get_running_loop().run_in_executor(threads, loaded)


def _file(body: bytes, name: str, ending: str) -> web.Response:
    headers = {"Content-Disposition": f'attachment; filename="{name}.{ending}"'}
    return web.Response(body=body, content_type=_DOWNLOADS[ending], headers=headers)
