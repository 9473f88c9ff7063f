// The plugin for OpenCode and Kilo. It turns their callbacks into the events of hosts/agents/opencode.py.
//
// The briefing and recall are added to each request, and are never saved. Saved with the prompt or put in the system
// prompt, they would also reach the model that makes up the conversation's title, which we index.

import { harmless, sender } from "./hook.mjs"

export default function connect({ name, hooks }, { client, directory }) {
  const send = sender(hooks)
  const created = new Map()
  const sessions = new Map()
  const unfinished = new Set()

  /** What the hook says to an event of a session. A subagent's events carry the session that a person started. */
  async function tell(session, event, fields) {
    const said = await send(event, { ...session.names, cwd: session.folder, ...fields })
    if (said.toUser) toast(said.toUser).catch(() => {})
    return said
  }

  async function toast(message) {
    await client.tui.showToast({ body: { title: "Callimachus", message, variant: "info", duration: 20000 } })
  }

  async function open(id) {
    const info = created.get(id) ?? (await client.session.get({ path: { id } })).data
    const parent = info.parentID && (await sessionWith(info.parentID))
    const names = parent ? { session_id: parent.names.session_id, agent_id: id } : { session_id: id }
    return { names, folder: info.directory || directory, isNew: created.has(id), recalled: new Map() }
  }

  function sessionWith(id) {
    if (!sessions.has(id)) {
      const opening = open(id)
      opening.catch(() => sessions.delete(id))
      sessions.set(id, opening)
    }
    return sessions.get(id)
  }

  function briefing(session) {
    session.briefing ??= session.names.agent_id
      ? tell(session, "SubagentStart")
      : tell(session, "SessionStart", { source: session.isNew ? "startup" : "resume" })
    return session.briefing
  }

  function withNote(message, name, text) {
    if (!text) return message
    const { id, sessionID } = message.info
    const part = { id: `${id}-callimachus-${name}`, messageID: id, sessionID, type: "text", text, synthetic: true }
    return { ...message, parts: [...message.parts.filter((other) => other.id !== part.id), part] }
  }

  async function onEvent({ type, properties }) {
    if (type === "session.created") created.set(properties.info.id, properties.info)
    if (type === "session.deleted") [created, sessions].forEach((known) => known.delete(properties.info.id))
    if (!["session.compacted", "session.idle"].includes(type) || !sessions.has(properties.sessionID)) return
    const session = await sessionWith(properties.sessionID)
    if (session.names.agent_id) return
    if (type === "session.idle") {
      await tell(session, "Stop")
    } else {
      session.recalled.clear()
      session.briefing = tell(session, "SessionStart", { source: "compact" })
    }
  }

  const call = ({ tool, callID }, args) => ({ tool_name: tool, tool_input: args, tool_use_id: callID })

  const { reasonToStop, ...handlers } = harmless({
    // The host does not wait for this one, so `dispose` does.
    async event({ event }) {
      const work = onEvent(event).finally(() => unfinished.delete(work))
      unfinished.add(work)
      await work
    },

    async dispose() {
      await Promise.allSettled(unfinished)
    },

    async "chat.message"({ sessionID }, { message, parts }) {
      const session = await sessionWith(sessionID)
      await briefing(session)
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic && !part.ignored)
      if (session.names.agent_id || !typed.length) return
      const { context } = await tell(session, "UserPromptSubmit", { prompt: typed.map((part) => part.text).join("\n") })
      if (context) session.recalled.set(message.id, context)
    },

    async "experimental.chat.messages.transform"(_, { messages }) {
      const first = messages.findIndex((message) => message.info.role === "user")
      if (first < 0) return
      const session = await sessionWith(messages[first].info.sessionID)
      messages[first] = withNote(messages[first], "briefing", (await briefing(session)).context)
      messages.forEach((message, at) => {
        messages[at] = withNote(message, "recall", session.recalled.get(message.info.id))
      })
    },

    async "experimental.session.compacting"({ sessionID }) {
      await tell(await sessionWith(sessionID), "PreCompact")
    },

    // With this, a `callimachus` command that the agent runs leaves this conversation out of its results.
    async "shell.env"({ sessionID }, { env }) {
      if (sessionID) env[`${name.toUpperCase()}_SESSION_ID`] = (await sessionWith(sessionID)).names.session_id
    },

    async "tool.execute.after"(input, result) {
      if (typeof result.output !== "string") return
      const fields = { ...call(input, input.args), tool_response: result.output }
      const { context } = await tell(await sessionWith(input.sessionID), "PostToolUse", fields)
      if (context) result.output += `\n\n${context}`
    },

    async reasonToStop(input, { args }) {
      return (await tell(await sessionWith(input.sessionID), "PreToolUse", call(input, args))).reason
    },
  })

  return {
    ...handlers,
    // Throwing is the only way to deny a call.
    async "tool.execute.before"(input, output) {
      const reason = await reasonToStop(input, output)
      if (reason) throw new Error(reason)
    },
  }
}
