"""`blicket serve` and `blicket mcp` as processes, the second through the SDK's own client."""

import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager

import anyio
import httpx
import psutil
import pytest
from mcp import Client, StdioServerParameters
from typer.testing import CliRunner

import blicket
from blicket.cli.commands import app
from blicket.server import mcp as tools
from blicket.server.service import Service

BLICKET = [sys.executable, "-m", "blicket"]


@contextmanager
def started(*arguments, cwd, **variables):
    command = [*BLICKET, "serve", "--port", "0", *arguments]
    with subprocess.Popen(command, cwd=cwd, env=os.environ | variables, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def test_a_first_start_makes_a_knowledge_base_and_a_token_and_a_kill_loses_no_lesson(tmp_path):
    with started("--model", "tabletop", cwd=tmp_path, BLICKET_TOKEN="") as process:
        process.stdout.readline()
        url, token = process.stdout.readline().strip().split("#token=")
        assert [one.laddr.ip for one in psutil.Process(process.pid).net_connections()] == ["127.0.0.1"]
        lesson = {"text": "A fep is a kind of cube."}
        httpx.post(f"{url}teach", json=lesson, auth=("", token), timeout=300, trust_env=False).raise_for_status()
    with blicket.Reasoner.open(tmp_path / "blicket.kb") as reasoner:
        assert (reasoner.history(1)[0].text, reasoner.check()) == (lesson["text"], [])


def test_a_token_of_ones_own_is_not_printed_and_a_signal_ends_it_cleanly(table):
    with started("--kb", "table.kb", cwd=table, BLICKET_TOKEN="my-own") as process:
        welcome = process.stdout.readline()
        url = next(word for word in welcome.split() if word.startswith("http"))
        status = httpx.get(f"{url}status", auth=("", "my-own"), timeout=300, trust_env=False).json()
        process.send_signal(signal.SIGTERM)
        assert (status["folders"], process.wait()) == ([str(table / "pictures")], 0)
        assert "my-own" not in welcome + process.stdout.read()


def test_a_start_that_fails_says_why_and_makes_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for arguments, cause in [
            (["--port", str(taken.getsockname()[1])], "already in use"),
            (["--port", "0", "absent"], "no folder"),
            (["--port", "0", "--kb", "mistyped.kb"], "no knowledge base"),
            (["--port", "0", "--read-only"], "no knowledge base"),
        ]:
            with pytest.raises(blicket.BlicketError, match=cause):
                CliRunner().invoke(app, ["serve", *arguments], catch_exceptions=False)
    assert [*tmp_path.iterdir()] == []


def test_an_agent_finds_asks_queries_and_runs_programs_but_changes_nothing(table):
    async def converse():
        arguments = [*BLICKET[1:], "mcp", "--kb", str(table / "table.kb")]
        async with Client(StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))) as agent:

            async def call(tool, **arguments):
                result = await agent.call_tool(tool, arguments)
                assert json.loads(result.content[0].text) == result.structured_content
                assert result.is_error == ("error" in result.structured_content)
                return result.structured_content

            listed = {tool.name: tool for tool in (await agent.list_tools()).tools}
            assert all(tool.annotations.read_only_hint for tool in listed.values())
            assert "Filter(objects, <concept>) -> objects" in listed["ask"].description
            assert (await agent.call_tool("teach", {"text": "A fep is a kind of cube."})).is_error

            (found,) = (await call("find", text="three wugs", limit=1))["pictures"]
            answer = await call("ask", question="Count(Filter(Scene(), wug))", picture=found["picture"])
            assert (answer["value"], [step["operation"] for step in answer["trace"]]) == (
                3,
                ["Scene", "Filter", "Count"],
            )
            on_facts = await call("ask", question="Is there a ripe thing?", facts={"objects": [{"ripe": 0.9}]})
            assert on_facts["probability"] == pytest.approx(0.9)
            assert (await call("sparql", query='ASK { ?word blicket:name "wug" }'))["boolean"] is True
            assert (await agent.call_tool("picture", {"path": found["picture"]})).content[0].mime_type == "image/jpeg"

            assert (await call("ask", question="Is a cueb a shape?"))["error"]["nearest"][0] == "cube"
            outside = await call("ask", question="Is there a wug?", picture=str(table / "a.png"))
            assert outside["error"]["kind"] == "forbidden"

    anyio.run(converse)


def test_an_agent_with_leave_teaches_and_undoes_and_is_spared_a_huge_result(table, monkeypatch):
    async def converse(service):
        async with Client(tools.server(service)) as agent:
            lesson = await agent.call_tool("teach", {"text": "A fep is a kind of cube."})
            assert lesson.structured_content["new_words"] == ["fep"]
            undone = await agent.call_tool("undo")
            assert undone.structured_content["result"][0]["text"] == "A fep is a kind of cube."
            monkeypatch.setattr(tools, "MOST_CHARACTERS", 500)
            assert (await agent.call_tool("concepts")).structured_content["error"]["kind"] == "too_large"

    with blicket.Reasoner.open(table / "table.kb") as reasoner:
        anyio.run(converse, Service(reasoner, table / "table.kb", (), read_only=False))
