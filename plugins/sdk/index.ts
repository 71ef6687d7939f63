export type * from "../../capabilities/contract.ts";
export { jsonLine, visible } from "../../capabilities/visible.ts";
export { Conversation } from "./conversation.ts";
export { unframed } from "./frame.ts";
export { type Context, fail, type Kernel } from "./kernel.ts";
export { definePlugin, type PluginDefinition, type Tool, type ToolContext } from "./plugin.ts";
export type { ModelRequest, Provider } from "./provider.ts";
export { type FakeKernel, testPlugin } from "./testing.ts";
