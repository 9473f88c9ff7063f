// Runs our hook for a host that loads JavaScript and starts no commands itself. Payloads and replies are Claude Code's.

import { spawn } from "node:child_process"

/**
 * Gives a function that sends one event and resolves to what the hook said. It never rejects.
 * `hooks` has each event's `command`, `timeout` and `matcher`, as the installer wrote them.
 */
export function sender(hooks) {
  return async (event, fields) => {
    try {
      const { command, timeout, matcher } = hooks[event]
      if (matcher && !new RegExp(matcher).test(fields.tool_name)) return {}
      const printed = await run(command, timeout, JSON.stringify({ hook_event_name: event, ...fields }))
      const { systemMessage, hookSpecificOutput: said = {} } = JSON.parse(printed || "{}")
      return {
        context: said.additionalContext,
        toUser: systemMessage,
        decision: said.permissionDecision,
        reason: said.permissionDecisionReason,
      }
    } catch {
      return {}
    }
  }
}

function run([program, ...words], seconds, payload) {
  return new Promise((resolve) => {
    const child = spawn(program, words, { stdio: ["pipe", "pipe", "ignore"], windowsHide: true })
    const pieces = []
    const finish = (printed) => {
      clearTimeout(timer)
      resolve(printed)
    }
    const timer = setTimeout(() => {
      child.kill()
      child.stdout.destroy() // A process that the launcher started may still hold it, and would keep the host alive.
      resolve("")
    }, seconds * 1000)
    child.on("error", () => finish(""))
    child.on("close", () => finish(Buffer.concat(pieces).toString()))
    child.stdout.on("data", (piece) => pieces.push(piece))
    child.stdin.on("error", () => {}) // The launcher may end without reading.
    child.stdin.end(payload)
  })
}

/** The handlers, changed so that a fault in one does not reach the host. */
export function harmless(handlers) {
  const quietly = (handler) => async (...given) => {
    try {
      return await handler(...given)
    } catch {
      return undefined
    }
  }
  return Object.fromEntries(Object.entries(handlers).map(([name, handler]) => [name, quietly(handler)]))
}
