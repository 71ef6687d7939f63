export type McpOperations = Record<never, never>;
