import type {
  ArgsOf,
  CommandOutput,
  HookAnswer,
  HookCall,
  Link,
  OperationName,
  Plugin,
  ResultOf,
  ToolOutput,
} from "../../capabilities/contract.ts";
import { fail } from "./kernel.ts";

/** What stands in for the kernel. An operation that is left out is denied. */
export type FakeKernel = {
  [Name in OperationName]?: (args: ArgsOf<Name>) => ResultOf<Name> | Promise<ResultOf<Name>>;
};

/** Calls a plugin's handlers in this process. It checks neither the manifest nor any scope. */
export function testPlugin(plugin: Plugin, kernel: FakeKernel = {}) {
  const events: unknown[] = [];
  const link: Link = {
    token: "test",
    signal: new AbortController().signal,
    emit: async (event) => void events.push(event),
    async call(_token, name, args) {
      const operation = kernel[name as OperationName] ?? fail("denied", `This test does not provide ${name}.`);
      return operation(args as never);
    },
  };
  return {
    /** What the handlers have emitted so far. */
    events,
    tool: (name: string, args: object = {}) =>
      plugin.handle("tool", { name, args, conversation: "test" }, link) as Promise<ToolOutput>,
    command: (name: string, input = "") => plugin.handle("command", { name, input }, link) as Promise<CommandOutput>,
    hook: (call: HookCall) => plugin.handle("hook", call, link) as Promise<HookAnswer>,
  };
}
