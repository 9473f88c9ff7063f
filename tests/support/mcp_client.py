"""Talk to the MCP server in this process, through a real client."""

import asyncio

from fastmcp import Client

from callimachus.hosts.server.wiring import build


def ask(action, host="claude-code", lean=False, **options):
    async def session():
        async with Client(build(host, lean=lean, **options)) as client:
            return await action(client)

    return asyncio.run(session())


def call(name, host="claude-code", meta=None, **arguments):
    """The structured result, which the client has checked against the tool's schema, or the error."""
    result = ask(lambda client: client.call_tool(name, arguments, meta=meta, raise_on_error=False), host)
    return result.content[0].text if result.is_error else result.structured_content
