// The build gives this to pi-tui in place of its `Intl.Segmenter`, which is slow both to make and to use.

/** ASCII and this front end's own glyphs: each is harmless, one grapheme and one cell wide. */
export const SIMPLE = /^[ -~·×…›↑↓→─-╿●○⠀-⣿]*$/;

class LazySegmenter {
  private unicode?: Intl.Segmenter;

  segment(input: string): Iterable<{ segment: string; index: number; input: string }> {
    if (SIMPLE.test(input)) return Array.from(input, (segment, index) => ({ segment, index, input }));
    this.unicode ??= new Intl.Segmenter(undefined, { granularity: "grapheme" });
    return this.unicode.segment(input);
  }
}

export const segmenter = new LazySegmenter();
