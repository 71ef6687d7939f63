export type SourceOperations = Record<never, never>;
