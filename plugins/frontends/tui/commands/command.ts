import type { Chat } from "../chat.ts";
import type { Ui } from "../ui.ts";

export interface Scene {
  ui: Ui;
  chat: Chat;
}

export interface Command {
  description: string;
  /** It would pull the session or its files from under a running turn. */
  needsIdle?: boolean;
  run(scene: Scene, input: string): unknown;
}
