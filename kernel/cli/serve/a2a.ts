// A2A's JSON-RPC binding.
import { AGENT_CARD_PATH, AgentCard, formatSSEErrorEvent, formatSSEEvent, SSE_HEADERS } from "@a2a-js/sdk";
import { JsonRpcTransportHandler, ServerCallContext, validateVersion } from "@a2a-js/sdk/server";
import { A2aHandler } from "./a2a-handler.ts";
import type { Backend } from "./backend.ts";
import { type Exchange, type Route, sendJson } from "./http.ts";

const PATH = "/a2a";

async function answer(handler: A2aHandler, { request, response, body }: Exchange): Promise<void> {
  try {
    const context = new ServerCallContext({ requestedVersion: request.headers["a2a-version"]?.toString() });
    validateVersion(context.requestedVersion, await handler.getAgentCard(), "JSONRPC");
    const outcome = await new JsonRpcTransportHandler(handler).handle(Object(body), context);
    if (!(Symbol.asyncIterator in outcome)) return sendJson(response, outcome);
    for await (const event of outcome) {
      if (!response.headersSent) response.writeHead(200, SSE_HEADERS);
      response.write(formatSSEEvent(event));
    }
    response.end();
  } catch (error) {
    const id = Object(body).id ?? null;
    const failure = { jsonrpc: "2.0", id, error: JsonRpcTransportHandler.mapToJSONRPCError(error) };
    if (response.headersSent) response.end(formatSSEErrorEvent(failure));
    else sendJson(response, failure);
  }
}

export function a2aRoutes(backend: Backend): [string, Route][] {
  const handlerFor = ({ request, signal }: Exchange) =>
    new A2aHandler(backend, `http://${request.headers.host}${PATH}`, signal);
  const sendCard = async (exchange: Exchange) =>
    sendJson(exchange.response, AgentCard.toJSON(await handlerFor(exchange).getAgentCard()));
  return [
    [PATH, { methods: ["POST"], handle: (exchange) => answer(handlerFor(exchange), exchange) }],
    [`/${AGENT_CARD_PATH}`, { methods: ["GET"], isPublic: true, handle: sendCard }],
  ];
}
