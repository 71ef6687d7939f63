import type { Kernel, ResultOf } from "../../sdk/index.ts";

export type Changed = ResultOf<"search.changes">["files"][number];

export const textOf = (bytes: Uint8Array): string =>
  new TextDecoder(bytes[0] === 0xff ? "utf-16le" : bytes[0] === 0xfe ? "utf-16be" : "utf-8").decode(bytes);

/** Follows the kernel's feed of changed files, one batch at a time whoever asks. */
export class Feed {
  left = 0;
  private cursor?: number;
  private last: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly args: { feed: string; extensions: string[]; skipExisting?: boolean },
    private readonly take: (files: Changed[]) => unknown,
  ) {}

  /** False if files were still waiting when the time was up. */
  async catchUp(kernel: Kernel, withinMs = Infinity): Promise<boolean> {
    const deadline = performance.now() + withinMs;
    const step = async () => {
      const { files, cursor, left } = await kernel.call("search.changes", { ...this.args, cursor: this.cursor });
      await this.take(files);
      [this.cursor, this.left] = [cursor, left];
    };
    do {
      const mine = this.last.then(step, step);
      this.last = mine;
      await mine;
    } while (this.left > 0 && performance.now() < deadline);
    return this.left === 0;
  }
}
