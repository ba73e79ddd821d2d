"""Drives `belay acp` through the official SDK, which checks each message against the protocol's types."""

import asyncio
import logging
import os
import sys
from pathlib import Path
from typing import Any

import acp
from acp import schema

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="


def words(text: str) -> schema.TextContentBlock:
    return schema.TextContentBlock(type="text", text=text)


class Editor:
    def __init__(self) -> None:
        self.updates: list[Any] = []
        self.asked: list[Any] = []
        self.started = asyncio.Event()

    async def session_update(self, session_id: str, update: Any, **_: Any) -> None:
        self.updates.append(update)
        if update.session_update == "tool_call" and update.title == "sleep 600":
            self.started.set()

    async def request_permission(self, session_id: str, tool_call: Any, options: list[Any], **_: Any) -> Any:
        self.asked.append(tool_call)
        once = next(o.option_id for o in options if o.kind == "allow_once")
        return schema.RequestPermissionResponse(outcome=schema.AllowedOutcome(outcome="selected", option_id=once))

    def of(self, kind: str) -> list[Any]:
        return [u for u in self.updates if u.session_update == kind]

    def text(self, kind: str) -> str:
        return "".join(u.content.text for u in self.of(kind))


class Complaints(logging.Handler):
    """The SDK only logs a message that it cannot read, or a method that the client lacks."""

    def emit(self, record: logging.LogRecord) -> None:
        print(self.format(record), file=sys.stderr, flush=True)
        os._exit(1)


async def first(belay: str, cwd: str) -> str:
    editor = Editor()
    async with acp.spawn_agent_process(editor, belay, "acp", env=os.environ, cwd="/") as (agent, _):
        can = schema.ClientCapabilities.model_validate(
            {"fs": {"readTextFile": True, "writeTextFile": True}, "terminal": True}
        )
        hello = await agent.initialize(protocol_version=1, client_capabilities=can)
        assert hello.protocol_version == 1 and hello.agent_capabilities.load_session
        server = schema.McpServerStdio(name="all", command="mcp-server-everything", args=[], env=[])
        new = await agent.new_session(cwd=cwd, mcp_servers=[server])
        sid = new.session_id
        assert new.modes.current_mode_id == "build"
        while "mcp__all__" not in str(editor.of("available_commands_update")):
            await asyncio.sleep(0.05)

        prompt = [
            words("Change"),
            schema.ResourceContentBlock(type="resource_link", name="a.txt", uri=f"file://{cwd}/a.txt"),
            schema.EmbeddedResourceContentBlock(
                type="resource",
                resource=schema.TextResourceContents(uri=f"file://{cwd}/b%20c.txt", text="not saved yet"),
            ),
            schema.ImageContentBlock(type="image", data=PIXEL, mime_type="image/png"),
        ]
        done = await agent.prompt(session_id=sid, prompt=prompt)
        assert done.stop_reason == "end_turn"
        assert editor.text("agent_thought_chunk") == "First a list."
        assert "All done." in editor.text("agent_message_chunk")
        assert [e.content for e in editor.of("plan")[-1].entries] == ["change it"]
        diffs = [c for u in editor.of("tool_call_update") for c in u.content or [] if c.type == "diff"]
        assert [(d.path, d.old_text, d.new_text) for d in diffs] == [(f"{cwd}/a.txt", "alpha\n", "omega\n")]
        assert [c.title for c in editor.asked] == ["touch made"] and Path(cwd, "made").exists()
        assert editor.of("usage_update")[-1].used > 0
        assert "undo" in [c.name for c in editor.of("available_commands_update")[-1].available_commands]

        await agent.prompt(session_id=sid, prompt=[words("/undo")])
        assert Path(cwd, "a.txt").read_text() == "alpha\n" and not Path(cwd, "made").exists()

        waiting = asyncio.create_task(agent.prompt(session_id=sid, prompt=[words("Wait")]))
        await editor.started.wait()
        await agent.cancel(session_id=sid)
        assert (await waiting).stop_reason == "cancelled"

        await agent.set_session_mode(session_id=sid, mode_id="plan")
        await agent.prompt(session_id=sid, prompt=[words("Write")])
        assert editor.of("current_mode_update")[-1].current_mode_id == "plan" and not Path(cwd, "planned").exists()
        await agent.close_session(session_id=sid)
        return sid


async def second(belay: str, cwd: str, sid: str) -> None:
    editor = Editor()
    async with acp.spawn_agent_process(editor, belay, "acp", env=os.environ, cwd="/") as (agent, _):
        await agent.initialize(protocol_version=1)
        assert [s.session_id for s in (await agent.list_sessions(cwd=cwd)).sessions] == [sid]
        assert (await agent.list_sessions(cwd="/")).sessions == []
        await agent.load_session(session_id=sid, cwd=cwd, mcp_servers=[])
        assert (await agent.prompt(session_id=sid, prompt=[words("Again")])).stop_reason == "end_turn"
        assert [u.content.text.split()[0] for u in editor.of("user_message_chunk")] == ["Change", "Wait", "Write"]
        assert "All done." in editor.text("agent_message_chunk")
        assert "touch made" in [u.title for u in editor.of("tool_call")]


async def main() -> None:
    logging.getLogger().addHandler(Complaints(logging.ERROR))
    await second(sys.argv[1], os.getcwd(), await first(sys.argv[1], os.getcwd()))


asyncio.run(asyncio.wait_for(main(), 300))
