// The extension for Pi. It turns Pi's callbacks into the events of hosts/agents/pi.py.

import { harmless, sender } from "./hook.mjs"

export default function connect({ hooks }, pi) {
  const send = sender(hooks)
  const started = new Set()

  async function tell(pane, event, fields) {
    const { cwd, sessionManager: log, hasUI, ui } = pane
    const session = { session_id: log.getSessionId(), transcript_path: log.getSessionFile(), cwd }
    const said = await send(event, { ...session, ...fields })
    if (said.toUser && hasUI) ui.notify(said.toUser, "info")
    return said
  }

  /** Pi keeps such a message apart from what the user typed, and does not show it. */
  const note = (content) => ({ customType: "callimachus", content, display: false })

  const call = (event) => ({ tool_name: event.toolName, tool_input: event.input, tool_use_id: event.toolCallId })

  async function briefing(pane) {
    const id = pane.sessionManager.getSessionId()
    if (started.has(id)) return undefined
    started.add(id)
    // Pi's own reason is "startup" for `pi --continue` too.
    const isResumed = pane.sessionManager.getBranch().some((entry) => entry.message?.role === "assistant")
    return (await tell(pane, "SessionStart", { source: isResumed ? "resume" : "startup" })).context
  }

  const handlers = harmless({
    async before_agent_start({ prompt }, pane) {
      const notes = [await briefing(pane), prompt && (await tell(pane, "UserPromptSubmit", { prompt })).context]
      const content = notes.filter(Boolean).join("\n")
      return content ? { message: note(content) } : undefined
    },

    async tool_call(event, pane) {
      const { decision, reason } = await tell(pane, "PreToolUse", call(event))
      if (!decision) return undefined
      const isAllowed = decision === "ask" && pane.hasUI && (await pane.ui.confirm("Allow this call?", reason))
      return isAllowed ? undefined : { block: true, reason }
    },

    async tool_result(event, pane) {
      if (event.parentToolCallId) return undefined // A script made the call, and the model may never see its result.
      const printed = event.content.map((block) => block.text ?? "").join("\n")
      const { context } = await tell(pane, "PostToolUse", { ...call(event), tool_response: printed })
      if (!context) return undefined
      return { content: [...event.content, { type: "text", text: context }], structuredContent: event.structuredContent }
    },

    async session_before_compact(_, pane) {
      await tell(pane, "PreCompact")
    },

    async session_compact({ compactionEntry }, pane) {
      await tell(pane, "PostCompact", { compact_summary: compactionEntry.summary })
      const { context } = await tell(pane, "SessionStart", { source: "compact" })
      // In the middle of a turn this arrives one request late. Sent as steering, it could cause a request of its own.
      if (context) pi.sendMessage(note(context), { triggerTurn: false })
    },

    async agent_end(_, pane) {
      await tell(pane, "Stop")
    },

    async session_shutdown({ reason }, pane) {
      if (reason !== "reload" && started.has(pane.sessionManager.getSessionId())) await tell(pane, "SessionEnd")
    },
  })
  for (const [name, handler] of Object.entries(handlers)) pi.on(name, handler)
}
