import { definePlugin, fail, type Tool } from "../../sdk/index.ts";

interface Wish {
  host?: string;
  port?: number;
  publish?: number;
  ban?: string;
}

const requestAccess: Tool<Wish> = async ({ host, port, publish, ban }, kernel) => {
  // Models often fill the arguments that they do not need with "" or 0.
  if ([host || port, publish, ban].filter(Boolean).length !== 1)
    fail("invalid", "Give exactly one of host, port, publish and ban.");
  if (publish) {
    const { url } = await kernel.call("network.publish", { port: publish });
    return { message: `The person can open ${url} until this session ends. Tell them the address.` };
  }
  if (ban) {
    const bans = (await kernel.call("policy.view", {})).bans.filter(({ value }) => value === ban);
    if (bans.length === 0) fail("not_found", "There is no such ban. Give it exactly as the refusal quoted it.");
    for (const { kind, value, suspended } of bans) if (!suspended) await kernel.call("policy.suspend", { kind, value });
    return { message: "The ban is suspended until this session ends." };
  }
  await kernel.call("network.allow", { host: port ? `${host || "localhost"}:${port}` : String(host) });
  return { message: "Allowed. Run the command again." };
};

export default definePlugin({ tools: { request_access: requestAccess } });
