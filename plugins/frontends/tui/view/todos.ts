import type { Todo } from "../../../sdk/index.ts";
import { style } from "../terminal/style.ts";
import { oneLine } from "../terminal/text.ts";

const ROWS: Record<Todo["status"], (text: string) => string> = {
  done: (text) => style.dim(`  [x] ${text}`),
  active: (text) => `  ${style.cyan("[›]")} ${style.bold(text)}`,
  pending: (text) => `  [ ] ${text}`,
};

/** At most `limit` items, from just before the first that is not done. */
export function todoRows(todos: Todo[], limit = todos.length): string[] {
  const next = todos.findIndex((todo) => todo.status !== "done");
  const start = Math.max(0, Math.min(next - 1, todos.length - limit));
  const rows = todos.slice(start, start + limit).map((todo) => ROWS[todo.status](oneLine(todo.text)));
  const after = todos.length - start - rows.length;
  return after > 0 ? [...rows, style.dim(`  … ${after} more`)] : rows;
}
