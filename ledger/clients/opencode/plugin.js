// Written by `runcard hooks install`, which replaces it. It passes OpenCode's events to runcard.
import { spawnSync } from "node:child_process";

const command = "";

// What both versions of OpenCode tell runcard. They differ in how to find a session's parent and to warn the user.
const connect = ({ directory, parentOf, warn }) => {
  const tops = new Map(); // Each session's topmost parent, which is itself unless it is a subagent.
  const notes = new Map(); // What runcard told each session at its start.

  // It waits for runcard, so that events keep their order and OpenCode cannot exit first.
  const send = (event, id, fields) => {
    const top = tops.get(id) ?? id;
    const head = { hook_event_name: event, session_id: top, agent_id: top === id ? null : id, cwd: directory };
    const input = JSON.stringify({ ...head, ...fields });
    const done = spawnSync(command, { input, shell: true, cwd: directory, encoding: "utf8", timeout: 120000 });
    const reply = JSON.parse(done.stdout || "{}");
    const message = reply.systemMessage ?? (done.status === 0 ? null : `runcard: the hook did not run: ${command}`);
    if (message) warn(message, top);
    return reply;
  };
  const topOf = async (id) => {
    if (!tops.has(id)) {
      const parent = await parentOf(id);
      tops.set(id, parent ? await topOf(parent) : id);
    }
    return tops.get(id);
  };
  // A session that OpenCode resumes by itself, after a restart or a reload, has had no prompt.
  const start = async (id) => {
    if ((await topOf(id)) === id && !notes.has(id)) {
      notes.set(id, send("SessionStart", id).hookSpecificOutput?.additionalContext);
    }
  };
  const call = (tool, id, args) => ({ tool_name: tool, tool_use_id: id, tool_input: args });

  return {
    start,
    noteFor: (id) => notes.get(id),
    prompt: (id, prompt) => send("UserPromptSubmit", id, { prompt }),
    before: async (id, tool, callID, args) => {
      await start(id);
      const denial = send("PreToolUse", id, call(tool, callID, args)).hookSpecificOutput?.permissionDecisionReason;
      if (denial) throw new Error(denial);
    },
    after: (id, tool, callID, args, state) => {
      send("PostToolUse", id, { ...call(tool, callID, args), tool_response: state });
    },
    // Returns what to tell the agent, if it must go back. A subagent's stop is not guarded.
    stop: (id, fields) => (notes.has(id) ? send("Stop", id, fields).reason : undefined),
    end: () => {
      for (const id of notes.keys()) send("SessionEnd", id);
    },
  };
};

// OpenCode 1 calls this.
const server = async ({ client, directory }) => {
  const askedOf = new Map(); // The agent and model of each turn, so that going back does not leave plan mode.
  const runcard = connect({
    directory,
    parentOf: async (id) => (await client.session.get({ path: { id } })).data?.parentID,
    warn: (message) => client.tui.showToast({ body: { message, variant: "warning" } }).catch(() => {}),
  });

  return {
    "chat.message": async ({ sessionID: id }, { message: { agent, model }, parts }) => {
      askedOf.set(id, { agent, model });
      await runcard.start(id);
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic);
      for (const part of typed) runcard.prompt(id, part.text);
    },
    "experimental.chat.system.transform": async ({ sessionID: id }, { system }) => {
      if (runcard.noteFor(id)) system.push(runcard.noteFor(id));
    },
    "tool.execute.before": ({ tool, sessionID: id, callID }, { args }) => runcard.before(id, tool, callID, args),
    "tool.execute.after": async ({ tool, sessionID: id, callID, args }, result) => {
      const state = { status: "completed", output: result?.output, metadata: result?.metadata };
      runcard.after(id, tool, callID, args, state);
    },
    event: async ({ event: { type, properties } }) => {
      const { sessionID: id, part } = properties ?? {};
      if (type === "message.part.updated" && part?.state?.status === "error") {
        runcard.after(part.sessionID, part.tool, part.callID, part.state.input, part.state);
      } else if (type === "session.error") {
        askedOf.delete(id); // A turn that was cut off is not sent back.
      } else if (type === "session.idle" && askedOf.has(id)) {
        const text = runcard.stop(id);
        const body = { ...askedOf.get(id), parts: [{ type: "text", text }] };
        if (text) client.session.prompt({ path: { id }, body }).catch(() => {});
      }
    },
    dispose: async () => runcard.end(),
  };
};

// In OpenCode 2, each call that an `execute` script makes comes with the script's id. This gives it one of its own.
const callIds = () => {
  const scripts = new Map(); // The calls of each running script, by its message and id.
  const keyOf = (call) => `${call.messageID} ${call.id}`;
  const likeness = (call) => JSON.stringify([call.tool, call.input]);

  return {
    begin: (call) => {
      const inner = scripts.get(keyOf(call));
      if (call.tool === "execute") scripts.set(keyOf(call), []);
      if (!inner) return call.id;
      inner.push(likeness(call));
      return `${call.id}.${inner.length}`;
    },
    end: (call) => {
      if (call.tool === "execute") scripts.delete(keyOf(call));
      const inner = scripts.get(keyOf(call)) ?? [];
      const index = inner.indexOf(likeness(call));
      if (index < 0) return call.id;
      inner[index] = null;
      return `${call.id}.${index + 1}`;
    },
  };
};

// OpenCode 2 calls this.
const setup = async ({ location, session, tool, event }) => {
  if (!session?.hook) return; // Late releases of OpenCode 1 call it too, without these hooks.
  const runcard = connect({
    directory: location.directory,
    parentOf: async (sessionID) => (await session.get({ sessionID })).parentID,
    warn: (text, sessionID) => show(text, sessionID).catch(() => console.error(text)),
  });
  // A plugin has no toast here. A message that came before the turn's end would set the agent going again.
  const show = async (text, sessionID) => {
    await session.wait({ sessionID });
    await session.synthetic({ sessionID, text, description: text, resume: false });
  };
  const calls = callIds();

  await session.hook("prompt", async ({ sessionID: id, prompt }) => {
    await runcard.start(id);
    runcard.prompt(id, prompt.text);
  });
  await session.hook("context", async ({ sessionID: id, system }) => {
    await runcard.start(id);
    if (runcard.noteFor(id)) system.push({ type: "text", text: runcard.noteFor(id) });
  });
  await tool.hook("execute.before", async (call) => {
    await runcard.before(call.sessionID, call.tool, calls.begin(call), call.input);
  });
  await tool.hook("execute.after", (call) => {
    const { status, result, error } = call;
    const state = { status, content: result?.content, metadata: result?.metadata, error: error?.message };
    runcard.after(call.sessionID, call.tool, calls.end(call), call.input, state);
  });

  const stop = async (sessionID, background) => {
    const own = background.filter((job) => job.sessionID === sessionID); // Only their end wakes the agent.
    const background_tasks = own.map((job) => ({ command: job.command, status: "running" }));
    const text = runcard.stop(sessionID, { background_tasks });
    if (text) await session.synthetic({ sessionID, text, description: text });
  };
  let hasIdleHook = false;
  await session.hook("experimental.idle", async ({ sessionID, background }) => {
    hasIdleHook = true;
    await stop(sessionID, background);
  });
  // Early releases, such as 2.1.2, never call that hook. They only announce that the turn has ended.
  const unloaded = new AbortController();
  const watchTurns = async () => {
    for await (const { type, data } of event.subscribe({ signal: unloaded.signal })) {
      if (hasIdleHook) return;
      if (type === "session.execution.succeeded") await stop(data.sessionID, []).catch(console.error);
    }
  };
  watchTurns().catch(console.error);

  return () => {
    unloaded.abort();
    runcard.end();
  };
};

export default { id: "runcard", server, setup };
