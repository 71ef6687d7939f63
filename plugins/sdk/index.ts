export type * from "../../capabilities/contract.ts";
export { visible } from "../../capabilities/visible.ts";
export { Conversation } from "./conversation.ts";
export { type Context, fail, type Kernel } from "./kernel.ts";
export { definePlugin, type PluginDefinition, type Tool } from "./plugin.ts";
export type { ModelRequest, Provider } from "./provider.ts";
