import type { Dialogs } from "./dialogs/dialogs.ts";
import type { Composer } from "./input/composer.ts";
import type { Screen } from "./terminal/screen.ts";
import type { Transcript } from "./view/transcript.ts";

/** The parts of the screen, as the session and the commands use them. */
export interface Ui {
  screen: Screen;
  transcript: Transcript;
  composer: Composer;
  dialogs: Dialogs;
  /** Shows an error. The front end goes on. */
  fail(error: Error): void;
  quit(): void;
}
