import type { AutocompleteProvider } from "@earendil-works/pi-tui/dist/autocomplete.js";
import { Editor } from "@earendil-works/pi-tui/dist/components/editor.js";
import type { TUI } from "@earendil-works/pi-tui/dist/tui.js";
import { isPaste } from "../terminal/keys.ts";
import { CURSOR, type Screen } from "../terminal/screen.ts";
import { style } from "../terminal/style.ts";

/** The editor turns tabs into spaces, which would spoil a pasted Makefile, so it is given this in their place. */
const TAB = "⇥";
/** The editor cannot wrap a wide character into less. */
const MIN_WIDTH = 8;
const DRAWN_CURSOR = "\x1b[7m";

/** The draft, edited by pi-tui's editor. */
export class Composer {
  private readonly editor: Editor;

  constructor(screen: Screen, completion: AutocompleteProvider, onSubmit: (text: string) => void) {
    // All that the editor asks of its host.
    const host = { terminal: screen, requestRender: () => screen.draw() } as unknown as TUI;
    const { cyan, dim } = style;
    const selectList = { selectedPrefix: cyan, selectedText: cyan, description: dim, scrollInfo: dim, noMatch: dim };
    this.editor = new Editor(host, { borderColor: String, selectList }, { paddingX: 2, autocompleteMaxVisible: 8 });
    this.editor.setAutocompleteProvider(completion);
    this.editor.onSubmit = (text) => text && onSubmit(text.replaceAll(TAB, "\t"));
  }

  get text(): string {
    return this.editor.getText();
  }

  get completing(): boolean {
    return this.editor.isShowingAutocomplete();
  }

  /** Gives back a message that could not be sent, ahead of whatever has been typed since. */
  restore(text: string): void {
    this.editor.setText([text.replaceAll("\t", TAB), this.text].filter(Boolean).join("\n"));
  }

  clear(): void {
    this.editor.setText("");
  }

  remember(text: string): void {
    this.editor.addToHistory(text.replaceAll("\t", TAB));
  }

  handleKey(key: string): void {
    this.editor.handleInput(isPaste(key) ? key.replaceAll("\t", TAB) : key);
  }

  rows(width: number): string[] {
    const isCommand = this.text.startsWith("!");
    return this.editor.render(Math.max(MIN_WIDTH, width)).map((row, index) => {
      if (row.startsWith("─")) return (isCommand ? style.magenta : style.dim)(row);
      // The terminal's own cursor replaces the drawn one: input methods open their window there.
      const line = row.replace(DRAWN_CURSOR, CURSOR).trimEnd();
      return index === 1 ? style.cyan("›") + line.slice(1) : line;
    });
  }
}
