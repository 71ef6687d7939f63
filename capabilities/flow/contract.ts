export type FlowOperations = Record<never, never>;
