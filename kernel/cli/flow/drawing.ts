// A run's graph as SVG: each node one column to the right of the last that it needs.
import { html, type Markup } from "./markup.ts";

export interface Box {
  id: string;
  /** Shown instead of the id. */
  title?: string;
  needs: string[];
  caption: string;
  state: string;
}

const [WIDTH, HEIGHT, ACROSS, DOWN, LETTERS] = [150, 48, 186, 64, 19];

function columnsOf(boxes: Box[]): Map<string, number> {
  const waiting = new Map(boxes.map(({ id, needs }) => [id, needs.length]));
  const followers = new Map(boxes.map(({ id }) => [id, [] as string[]]));
  for (const { id, needs } of boxes) for (const need of needs) followers.get(need)?.push(id);
  const columns = new Map(boxes.filter(({ needs }) => needs.length === 0).map(({ id }) => [id, 0]));
  // Iteration takes in what is added meanwhile, in order of column.
  for (const [id, column] of columns)
    for (const follower of followers.get(id) ?? []) {
      waiting.set(follower, (waiting.get(follower) ?? 0) - 1);
      if (waiting.get(follower) === 0) columns.set(follower, column + 1);
    }
  return columns;
}

const short = (text: string) => ([...text].length > LETTERS ? `${[...text].slice(0, LETTERS - 1).join("")}…` : text);

export function drawGraph(boxes: Box[]): Markup {
  const filled: number[] = [];
  const places = new Map<string, { x: number; y: number }>();
  for (const [id, column] of columnsOf(boxes)) {
    filled[column] = (filled[column] ?? 0) + 1;
    places.set(id, { x: 2 + column * ACROSS, y: 26 + (filled[column] - 1) * DOWN });
  }
  const placeOf = (id: string) => places.get(id) ?? { x: 0, y: 0 };
  const edges = boxes.flatMap(({ id, needs }) =>
    needs.map((need) => {
      const [from, to] = [placeOf(need), placeOf(id)];
      const [start, middle] = [from.x + WIDTH, (from.x + WIDTH + to.x) / 2];
      // An edge that passes a column arches over it.
      if (to.x - from.x > ACROSS)
        return html`<path d="M${start - 20} ${from.y}C${start} ${from.y - 30} ${to.x} ${to.y - 30} ${to.x + 20} ${to.y}"/>`;
      const [y1, y2] = [from.y + HEIGHT / 2, to.y + HEIGHT / 2];
      return html`<path d="M${start} ${y1}C${middle} ${y1} ${middle} ${y2} ${to.x} ${y2}"/>`;
    }),
  );
  const nodes = boxes.map(({ id, title = id, caption, state }) => {
    const { x, y } = placeOf(id);
    return html`<g class="${state}" transform="translate(${x} ${y})"><title>${title}: ${caption}</title>
<rect width="${WIDTH}" height="${HEIGHT}" rx="6"/><text x="10" y="20" class="name">${short(title)}</text><text x="10" y="38">${short(caption)}</text></g>`;
  });
  const [width, height] = [filled.length * ACROSS - 32, Math.max(0, ...filled) * DOWN + 16];
  return html`<div class="scroll"><svg role="img" aria-label="Graph" viewBox="0 0 ${width} ${height}" style="max-width:${width}px;min-width:${width * 0.7}px">
<marker id="tip" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="6" markerHeight="6" orient="auto"><polygon points="0,0 8,4 0,8"/></marker>${edges}${nodes}</svg></div>`;
}
