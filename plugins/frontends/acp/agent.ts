import {
  type AgentApp,
  type AgentContext,
  agent,
  type ClientCapabilities,
  type NewSessionRequest,
  PROTOCOL_VERSION,
  RequestError,
} from "@agentclientprotocol/sdk";
import type { Failure, Kernel } from "../../sdk/index.ts";
import { historyUpdates } from "./history.ts";
import { change, configOptions, modeState } from "./options.ts";
import { EditorSession } from "./session.ts";

const LISTED_SESSIONS = 200;
const [INVALID_PARAMS, INTERNAL_ERROR] = [-32602, -32603];

/** An editor shows an error's message and hides its data, so mwk's own words go in the message. */
const explained =
  <Request, Response>(handler: (request: Request) => Promise<Response>) =>
  (request: Request) =>
    handler(request).catch((error: Failure) => {
      if (error instanceof RequestError) throw error;
      const isCallers = error.code === "invalid" || error.code === "not_found";
      throw new RequestError(isCallers ? INVALID_PARAMS : INTERNAL_ERROR, error.message, { code: error.code });
    });

export function createAgent(kernel: Kernel, version: string): AgentApp {
  const sessions = new Map<string, EditorSession>();
  let editor: ClientCapabilities = {};

  function find(id: string): EditorSession {
    const session = sessions.get(id);
    if (!session) throw RequestError.sessionNotFound(id);
    return session;
  }

  async function open(client: AgentContext, request: Partial<NewSessionRequest>, resume?: string) {
    let session = resume === undefined ? undefined : sessions.get(resume);
    if (!session) {
      const opened = await kernel.call("session.open", { resume, cwd: request.cwd });
      session = new EditorSession(kernel.withToken(opened.token), opened.session, client, editor);
      sessions.set(session.id, session);
    }
    const { info } = session;
    const state = { modes: modeState(info), configOptions: await configOptions(session.kernel, info) };
    return { session, state };
  }

  /** An editor drops updates for a session that it has not yet heard of, so these follow the response. */
  function greet(session: EditorSession, { mcpServers = [] }: Partial<NewSessionRequest>): void {
    setTimeout(() => session.greet(mcpServers.map(({ name }) => name)).catch(() => {}));
  }

  return agent({ name: "mwk" })
    .onRequest("initialize", ({ params }) => {
      editor = params.clientCapabilities ?? {};
      return {
        protocolVersion: PROTOCOL_VERSION,
        agentInfo: { name: "mwk", title: "mwk", version },
        authMethods: [],
        agentCapabilities: {
          loadSession: true,
          // Without embedded context an editor sends links, and files are then read through the guard.
          promptCapabilities: { image: true, embeddedContext: false },
          sessionCapabilities: { list: {}, resume: {}, close: {} },
        },
      };
    })
    .onRequest(
      "session/new",
      explained(async ({ params, client }) => {
        const { session, state } = await open(client, params);
        greet(session, params);
        return { sessionId: session.id, ...state };
      }),
    )
    .onRequest(
      "session/load",
      explained(async ({ params, client }) => {
        const { session, state } = await open(client, params, params.sessionId);
        const entries = await session.kernel.call("session.history", {});
        for (const update of historyUpdates(entries, session.info.cwd)) await session.send(update);
        greet(session, params);
        return state;
      }),
    )
    .onRequest(
      "session/resume",
      explained(async ({ params, client }) => {
        const { session, state } = await open(client, params, params.sessionId);
        greet(session, params);
        return state;
      }),
    )
    .onRequest(
      "session/list",
      explained(async ({ params }) => {
        const { token, session } = await kernel.call("session.open", { cwd: params.cwd ?? undefined });
        const there = kernel.withToken(token);
        const saved = await there.call("session.list", { limit: LISTED_SESSIONS });
        await there.call("session.close", {});
        const cwd = params.cwd ?? session.cwd;
        return { sessions: saved.map(({ id, title, updatedAt }) => ({ sessionId: id, cwd, title, updatedAt })) };
      }),
    )
    .onRequest(
      "session/close",
      explained(async ({ params }) => {
        const session = find(params.sessionId);
        sessions.delete(session.id);
        await session.close();
        return {};
      }),
    )
    .onRequest(
      "session/prompt",
      explained(async ({ params, signal }) => ({
        stopReason: await find(params.sessionId).prompt(params.prompt, signal),
      })),
    )
    .onRequest(
      "session/set_mode",
      explained(async ({ params }) => {
        await change(find(params.sessionId).kernel, "mode", params.modeId);
        return {};
      }),
    )
    .onRequest(
      "session/set_config_option",
      explained(async ({ params }) => {
        const { kernel } = find(params.sessionId);
        return { configOptions: await configOptions(kernel, await change(kernel, params.configId, params.value)) };
      }),
    )
    .onNotification("session/cancel", ({ params }) => sessions.get(params.sessionId)?.cancel());
}
