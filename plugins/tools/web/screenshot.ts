import { fail, type Tool } from "../../sdk/index.ts";

const BROWSERS = ["chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "microsoft-edge"];
const MAX_BYTES = 3_500_000;
const EXIT = { noBrowser: 90, noFile: 91, tooLarge: 92 };
const FLAGS = [
  "--headless",
  // It is in the shell's sandbox, where it could not make one of its own.
  "--no-sandbox",
  // Its own background requests would each raise a question.
  "--no-proxy-server",
  "--disable-gpu",
  "--disable-dev-shm-usage",
  "--hide-scrollbars",
  "--virtual-time-budget=3000",
  "--timeout=10000",
  "--enable-logging=stderr",
].join(" ");

const quoted = (text: string) => `'${text.replaceAll("'", "'\\''")}'`;

/** A URL stays on the sandbox's own localhost. Anything else is a file. */
function pageOf(given: string): { check: string; target: string } {
  const written = /^(localhost|127\.0\.0\.1)[:/]/.test(given) ? `http://${given}` : given.replace(/^file:\/\//, "");
  if (!written.includes("://")) {
    const path = quoted(/^\.?\//.test(written) ? written : `./${written}`);
    return { check: `test -f ${path} || exit ${EXIT.noFile}`, target: path };
  }
  const url = URL.canParse(written) ? new URL(written) : undefined;
  if (
    !url ||
    !/^https?:$/.test(url.protocol) ||
    !/^((.+\.)?localhost|127\.0\.0\.1|\[::1\]|0\.0\.0\.0)$/.test(url.hostname)
  )
    fail("invalid", "Give http://localhost:PORT/… or the path of an HTML file. For other sites use web_fetch.");
  return { check: "", target: quoted(url.href) };
}

/** The image comes back as the command's output, in hex, which redaction cannot mistake for a token. */
function commandFor(page: string, width: number, height: number): string {
  const { check, target } = pageOf(page.trim());
  const start = `${FLAGS} --window-size=${width},${height} --user-data-dir="$dir" --screenshot="$dir/shot.png" ${target}`;
  return `(${check}
dir=$(mktemp -d); trap 'find "$dir" -delete' EXIT
set -- ${start}
${BROWSERS.map((name) => `if command -v ${name}; then ${name} "$@"`).join("\nel")}
else exit ${EXIT.noBrowser}; fi >"$dir/log" 2>&1
grep -aE 'CONSOLE|net::ERR|FATAL' "$dir/log" | head -n 20 | cut -c 1-400
test -s "$dir/shot.png" || { grep -aq net::ERR "$dir/log" || tail -n 5 "$dir/log"; exit 1; }
test "$(wc -c <"$dir/shot.png")" -le ${MAX_BYTES} || exit ${EXIT.tooLarge}
echo; echo image:; od -An -v -tx1 "$dir/shot.png" | tr -d ' ')`;
}

const PROBLEMS = new Map<number | undefined, string>([
  [EXIT.noBrowser, "No Chromium or Chrome was found. Ask the person to install one."],
  [EXIT.noFile, "There is no such file."],
  [EXIT.tooLarge, "The image is too large for a model. Use a smaller width and height."],
]);

export const screenshot: Tool<{ url: string; width?: number; height?: number }> = async (args, kernel) => {
  const command = commandFor(args.url, args.width ?? 1280, args.height ?? 800);
  const result = await kernel.call("commands.run", { command, timeoutSeconds: 60 });
  const problem = PROBLEMS.get(result.exitCode);
  if (problem) fail("failed", problem);
  if (result.exitCode !== 0) return { message: "The browser made no image.", data: result.output, isError: true };

  let output = "";
  for (let offset = 0, more = true; more; ) {
    const page = await kernel.call("commands.output", { job: result.job, offset });
    output += page.output;
    offset += Buffer.byteLength(page.output);
    more = page.omittedBytes > 0 && page.output !== "";
  }
  const at = output.lastIndexOf("\nimage:\n");
  const log = output
    .slice(0, at)
    .replace(/^\[[^\]\n]*\] /gm, "")
    .trim();
  const png = Buffer.from(output.slice(at).replace(/image:|\s/g, ""), "hex");
  if (!png.includes("IEND")) fail("failed", "The image arrived incomplete. Try a smaller width and height.");
  return {
    images: [{ type: "image", mediaType: "image/png", data: png.toString("base64") }],
    ...(log ? { message: "That is what the browser logged.", data: log } : { message: "The page logged nothing." }),
  };
};
