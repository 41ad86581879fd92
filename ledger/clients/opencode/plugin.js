// Written by `runcard hooks install`, which replaces it. It passes OpenCode's events to runcard.
import { spawnSync } from "node:child_process";

const command = "";

export const Runcard = async ({ client, directory }) => {
  const tops = new Map(); // Each session's topmost parent, which is itself unless it is a subagent.
  const notes = new Map(); // What runcard told each session at its start.
  const askedOf = new Map(); // The agent and model of each turn, so that going back does not leave plan mode.

  // It waits for runcard, so that events keep their order and OpenCode cannot exit first.
  const send = (event, id, fields) => {
    const top = tops.get(id) ?? id;
    const head = { hook_event_name: event, session_id: top, agent_id: top === id ? null : id, cwd: directory };
    const input = JSON.stringify({ ...head, ...fields });
    const done = spawnSync(command, { input, shell: true, cwd: directory, encoding: "utf8", timeout: 120000 });
    const reply = JSON.parse(done.stdout || "{}");
    const message = reply.systemMessage ?? (done.status === 0 ? null : `runcard: the hook did not run: ${command}`);
    if (message) client.tui.showToast({ body: { message, variant: "warning" } }).catch(() => {});
    return reply;
  };
  const topOf = async (id) => {
    if (!tops.has(id)) {
      const parent = (await client.session.get({ path: { id } })).data?.parentID;
      tops.set(id, parent ? await topOf(parent) : id);
    }
    return tops.get(id);
  };
  const call = (tool, id, args) => ({ tool_name: tool, tool_use_id: id, tool_input: args });

  return {
    "chat.message": async ({ sessionID: id }, { message: { agent, model }, parts }) => {
      askedOf.set(id, { agent, model });
      if ((await topOf(id)) === id && !notes.has(id)) {
        notes.set(id, send("SessionStart", id).hookSpecificOutput?.additionalContext);
      }
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic);
      for (const part of typed) send("UserPromptSubmit", id, { prompt: part.text });
    },
    "experimental.chat.system.transform": async ({ sessionID: id }, { system }) => {
      if (notes.get(id)) system.push(notes.get(id));
    },
    "tool.execute.before": async ({ tool, sessionID: id, callID }, { args }) => {
      await topOf(id);
      const denial = send("PreToolUse", id, call(tool, callID, args)).hookSpecificOutput?.permissionDecisionReason;
      if (denial) throw new Error(denial);
    },
    "tool.execute.after": async ({ tool, sessionID: id, callID, args }, result) => {
      const tool_response = { status: "completed", output: result?.output, metadata: result?.metadata };
      send("PostToolUse", id, { ...call(tool, callID, args), tool_response });
    },
    event: async ({ event: { type, properties } }) => {
      const { sessionID: id, part } = properties ?? {};
      if (type === "message.part.updated" && part?.state?.status === "error") {
        const { state } = part;
        send("PostToolUse", part.sessionID, { ...call(part.tool, part.callID, state.input), tool_response: state });
      } else if (type === "session.error") {
        askedOf.delete(id); // A turn that was cut off is not sent back.
      } else if (type === "session.idle" && notes.has(id) && askedOf.has(id)) {
        const { reason: text } = send("Stop", id);
        const body = { ...askedOf.get(id), parts: [{ type: "text", text }] };
        if (text) client.session.prompt({ path: { id }, body }).catch(() => {});
      }
    },
    dispose: async () => {
      for (const id of notes.keys()) send("SessionEnd", id);
    },
  };
};
