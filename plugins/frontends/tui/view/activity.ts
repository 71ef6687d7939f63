import { style } from "../terminal/style.ts";

const FRAMES = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
const FRAME_MS = 120;

/** The spinner. Its timer runs only while it is on the screen, so that an idle mwk uses no CPU. */
export class Activity {
  private since = 0;
  private timer?: ReturnType<typeof setTimeout>;

  constructor(private readonly draw: () => void) {}

  start(): void {
    this.since = Date.now();
  }

  row(label: string): string {
    this.timer ??= setTimeout(() => {
      this.timer = undefined;
      this.draw();
    }, FRAME_MS);
    const elapsed = Date.now() - this.since;
    const seconds = Math.floor(elapsed / 1000);
    const time = seconds < 60 ? `${seconds}s` : `${Math.floor(seconds / 60)}m ${seconds % 60}s`;
    const frame = FRAMES.charAt(Math.floor(elapsed / FRAME_MS) % FRAMES.length);
    return `${style.cyan(frame)} ${label} ${style.dim(`${time} · Esc interrupts`)}`;
  }
}
