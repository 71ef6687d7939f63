import { PassThrough, Writable } from "node:stream";
import fc from "fast-check";
import { expect, test } from "vitest";
import { Channel, MAX_MESSAGE_BYTES } from "../../sandbox/channel.ts";
import { pipePort } from "../../sandbox/pipe.ts";

const seeded = { seed: 7, numRuns: 300 };

function encoded(message) {
  const wire = new PassThrough();
  pipePort(new PassThrough(), wire, () => {}).send(message);
  return wire.read();
}

function frame(json, bytes = Buffer.alloc(0)) {
  const header = Buffer.alloc(8);
  header.writeUInt32BE(Buffer.byteLength(json), 0);
  header.writeUInt32BE(bytes.length, 4);
  return Buffer.concat([header, Buffer.from(json), bytes]);
}

function receive(...chunks) {
  const wire = new PassThrough();
  const [messages, violations] = [[], []];
  pipePort(wire, new PassThrough(), (problem) => violations.push(problem)).listen((message) => messages.push(message));
  for (const chunk of chunks) if (!wire.destroyed) wire.emit("data", chunk);
  return { messages, violations };
}

const { value } = fc.letrec((tie) => ({
  value: fc.oneof(
    { depthSize: "small" },
    fc.oneof(fc.constant(null), fc.integer(), fc.string({ unit: "binary" }), fc.string(), fc.uint8Array()),
    fc.array(tie("value"), { maxLength: 4 }),
    fc.dictionary(fc.oneof(fc.string(), fc.constant("__proto__")), tie("value"), { maxKeys: 4, noNullPrototype: true }),
  ),
}));

test("JSON and bytes arrive whole and in order, however the stream is cut", () => {
  fc.assert(
    fc.property(fc.array(value, { minLength: 1 }), fc.integer({ min: 1, max: 60 }), (sent, size) => {
      const wire = Buffer.concat(sent.map(encoded));
      const chunks = Array.from({ length: Math.ceil(wire.length / size) }, (_, i) =>
        wire.subarray(i * size, (i + 1) * size),
      );
      expect(receive(...chunks)).toEqual({ messages: sent, violations: [] });
    }),
    seeded,
  );
});

test("received bytes share no memory with the rest of the stream", () => {
  const [{ bytes }] = receive(encoded({ token: "private", bytes: Buffer.from("abc") })).messages;
  expect(bytes.buffer.byteLength).toBe(3);
});

test.each([
  ["too large, at its header", Buffer.from([0x7f, 0, 0, 0, 0, 0, 0, 0]), /over 96 MiB/],
  ["too deep", frame(`[${"[".repeat(100_000)}`), /nested too deeply/],
  ["of too many values", frame(`[[${"0,".repeat(1_000_001)}0],[]]`), /more than 1000000 values/],
  ["not JSON", frame("hello"), /malformed/],
  ["aimed at a prototype", frame('[{},[[1,0,"__proto__","polluted"]]]', Buffer.from("x")), /malformed/],
  ["claiming bytes that it lacks", frame("[null,[[9,0]]]", Buffer.from("x")), /malformed/],
  ["using its bytes twice", frame("[[null,null],[[1,0,0],[-1,0,1]]]"), /malformed/],
])("a frame that is %s is a violation, and nothing after it is read", (_, bad, problem) => {
  expect(receive(Buffer.concat([encoded(1), bad, encoded(2)]))).toEqual({
    messages: [1],
    violations: [expect.stringMatching(problem)],
  });
  expect({}.polluted).toBeUndefined();
});

test("a damaged stream never throws, and ends in at most one violation", () => {
  fc.assert(
    fc.property(value, fc.array(fc.tuple(fc.nat(), fc.nat(255)), { minLength: 1 }), (sent, damage) => {
      const wire = encoded(sent);
      for (const [at, byte] of damage) wire[at % wire.length] = byte;
      expect(receive(wire, wire).violations.length).toBeLessThan(2);
    }),
    seeded,
  );
});

test("a peer that stops reading is a violation before its backlog fills memory", () => {
  const violations = [];
  const port = pipePort(new PassThrough(), new Writable({ write() {} }), (problem) => violations.push(problem));
  const bytes = new Uint8Array(MAX_MESSAGE_BYTES / 8);
  for (let i = 0; i < 40; i++) port.send(bytes);
  expect(violations).toEqual(["stopped reading its messages"]);
});

test("whatever a peer sends over the channel, only a well-formed call reaches the handler", async () => {
  const word = fc.constantFrom("call", "event", "cancel", "__proto__", "constructor", "prototype", "toString");
  const argument = fc.record({
    type: fc.constantFrom("RAW", "RAW", "HANDLER"),
    name: fc.constant("proxy"),
    value: fc.oneof(word, value),
  });
  const message = fc.record({
    id: fc.oneof({ weight: 9, arbitrary: fc.constant("id") }, value),
    type: fc.constantFrom(
      "APPLY",
      "APPLY",
      "APPLY",
      "GET",
      "SET",
      "CONSTRUCT",
      "ENDPOINT",
      "RELEASE",
      "RAW",
      "HANDLER",
    ),
    path: fc.array(word, { minLength: 1, maxLength: 2 }),
    argumentList: fc.array(argument, { maxLength: 5 }),
    value: argument,
  });
  const before = Object.getOwnPropertyNames(Object.prototype);
  const wire = new PassThrough();
  const handled = [];
  new Channel(
    pipePort(wire, new PassThrough().resume(), () => {}),
    async (request) => handled.push(request),
  );
  const raw = (...values) => values.map((value) => ({ type: "RAW", value }));
  const last = { id: "id", type: "APPLY", path: ["call"], argumentList: raw(1, "token", "last", {}) };
  for (const sent of [...fc.sample(message, { seed: 7, numRuns: 3000 }), last]) wire.write(encoded(sent));
  await expect.poll(() => handled.at(-1)?.name).toBe("last");
  expect(handled.filter(({ token, name }) => typeof token !== "string" || typeof name !== "string")).toEqual([]);
  expect(Object.getOwnPropertyNames(Object.prototype)).toEqual(before);
});
