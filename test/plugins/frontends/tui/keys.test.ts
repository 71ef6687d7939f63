import { afterEach, expect, test, vi } from "vitest";
import { KeyReader } from "../../../../plugins/frontends/tui/terminal/keys.ts";
import { paste } from "../../../support/pty.ts";

afterEach(() => vi.useRealTimers());

function read(chunks, pauseMs = 0) {
  vi.useFakeTimers();
  const keys = [];
  const reader = new KeyReader((key) => keys.push(key));
  for (const chunk of chunks) {
    reader.push(chunk);
    vi.advanceTimersByTime(pauseMs);
  }
  vi.runAllTimers();
  return keys;
}

test("the same keys come out wherever the reads cut the input", () => {
  const keys = ["a", "\x1b[A", "😀", paste("日本語\r\x1b[Ay\r"), "\x1b[13;2u", "\x1bOP", "\x1bb", "\r", paste("")];
  const characters = [...keys.join("")];
  for (let cut = 0; cut <= characters.length; cut++)
    expect(read([characters.slice(0, cut).join(""), characters.slice(cut).join("")])).toEqual(keys);
  expect(read(characters)).toEqual(keys);
});

test("a paste stays one key when its markers arrive slowly", () => {
  const whole = paste("one\ry\r");
  for (let cut = 1; cut < whole.length; cut++)
    expect(read([whole.slice(0, cut), whole.slice(cut)], 200).filter((key) => key !== "\x1b")).toEqual([whole]);
});

test("Esc alone is a key, and two of them are two", () => {
  expect(read(["\x1b"])).toEqual(["\x1b"]);
  expect(read(["\x1b\x1b"])).toEqual(["\x1b", "\x1b"]);
  expect(read(["\x1b", "b"], 100)).toEqual(["\x1b", "b"]);
});
