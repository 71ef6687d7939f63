// What a plugin can ask of the kernel. Types only: this is all that the SDK imports.
import type { AgentOperations } from "./agents/contract.ts";
import type { ApprovalOperations } from "./approval/contract.ts";
import type { CheckpointOperations } from "./checkpoints/contract.ts";
import type { CommandOperations } from "./commands/contract.ts";
import type { ConversationOperations } from "./conversation/contract.ts";
import type { FileOperations } from "./files/contract.ts";
import type { FlowOperations } from "./flow/contract.ts";
import type { LeaseOperations } from "./lease/contract.ts";
import type { LibraryOperations } from "./library/contract.ts";
import type { McpOperations } from "./mcp/contract.ts";
import type { ModelOperations } from "./model/contract.ts";
import type { NetworkOperations } from "./network/contract.ts";
import type { PolicyOperations } from "./policy/contract.ts";
import type { SearchOperations } from "./search/contract.ts";
import type { ServerOperations } from "./servers/contract.ts";
import type { SessionOperations } from "./session/contract.ts";
import type { SourceOperations } from "./sources/contract.ts";
import type { StorageOperations } from "./storage/contract.ts";
import type { TerminalOperations } from "./terminal/contract.ts";
import type { ToolOperations } from "./tools/contract.ts";

export type { ErrorCode, Failure } from "../sandbox/errors.ts";
export type { Link, Plugin } from "../sandbox/serve.ts";
export type * from "./agents/contract.ts";
export type * from "./approval/contract.ts";
export type * from "./checkpoints/contract.ts";
export type * from "./commands/contract.ts";
export type * from "./conversation/contract.ts";
export type * from "./files/contract.ts";
export type * from "./flow/contract.ts";
export type * from "./lease/contract.ts";
export type * from "./library/contract.ts";
export type * from "./mcp/contract.ts";
export type * from "./model/contract.ts";
export type { BanKind, CapabilityName, HookPoint, Mode, ThinkLevel } from "./names.ts";
export type * from "./network/contract.ts";
export type * from "./policy/contract.ts";
export type * from "./search/contract.ts";
export type * from "./servers/contract.ts";
export type * from "./session/contract.ts";
export type * from "./sources/contract.ts";
export type * from "./storage/contract.ts";
export type * from "./terminal/contract.ts";
export type * from "./tools/contract.ts";

/** `FAMILY.VERB` is implemented in `capabilities/FAMILY/operations.ts`. */
export interface Operations
  extends AgentOperations,
    ApprovalOperations,
    CheckpointOperations,
    CommandOperations,
    ConversationOperations,
    FileOperations,
    FlowOperations,
    LeaseOperations,
    LibraryOperations,
    McpOperations,
    ModelOperations,
    NetworkOperations,
    PolicyOperations,
    SearchOperations,
    ServerOperations,
    SessionOperations,
    SourceOperations,
    StorageOperations,
    TerminalOperations,
    ToolOperations {}

export type OperationName = keyof Operations;
export type ArgsOf<Name extends OperationName> = Operations[Name] extends { args: infer Args } ? Args : object;
export type ResultOf<Name extends OperationName> = Operations[Name] extends { result: infer Result } ? Result : unknown;
export type EventOf<Name extends OperationName> = Operations[Name] extends { event: infer Event } ? Event : never;
