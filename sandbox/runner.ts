import type { Port } from "./channel.ts";

/** A plugin's thread or process. */
export interface Runner {
  port: Port;
  /** Resolves when it has ended, with words that finish the sentence "The plugin …". */
  ended: Promise<string>;
  kill(): void;
}
