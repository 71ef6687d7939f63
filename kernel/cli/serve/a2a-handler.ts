// The methods of A2A.
import {
  AgentCard,
  type ListTasksRequest,
  type ListTasksResponse,
  type Message,
  type SendMessageRequest,
  type StreamResponse,
  type Task,
  TaskState,
} from "@a2a-js/sdk";
import {
  ContentTypeNotSupportedError,
  PushNotificationNotSupportedError,
  RequestMalformedError,
  TaskNotCancelableError,
  TaskNotFoundError,
  UnsupportedOperationError,
} from "@a2a-js/sdk/errors";
import type { A2ARequestHandler } from "@a2a-js/sdk/server";
import { toFailure } from "../../../sandbox/errors.ts";
import type { Job } from "../daemon/protocol.ts";
import { VERSION } from "../flags.ts";
import { answerOf, hasEnded, sessionOf, tasksOf } from "./a2a-tasks.ts";
import type { Backend, OfferedFlow } from "./backend.ts";

function cardOf(url: string, flows: OfferedFlow[]): AgentCard {
  const flowSkills = flows.map(({ name, description }) => ({
    id: `flow:${name}`,
    name,
    description: description || `Runs the flow ${name}.`,
    tags: ["flow"],
    inputModes: ["application/json"],
    examples: [JSON.stringify({ flow: name, inputs: {} })],
  }));
  return AgentCard.fromJSON({
    name: "mwk",
    description: "A coding agent that works in one project, inside a sandbox. Only its person can give approvals.",
    version: VERSION,
    supportedInterfaces: [{ url, protocolBinding: "JSONRPC", protocolVersion: "1.0" }],
    capabilities: { streaming: true, pushNotifications: false, extendedAgentCard: true },
    securitySchemes: { bearer: { httpAuthSecurityScheme: { scheme: "Bearer" } } },
    securityRequirements: [{ schemes: { bearer: { list: [] } } }],
    defaultInputModes: ["text/plain"],
    defaultOutputModes: ["text/plain"],
    skills: [
      { id: "agent", name: "Coding", description: "Reads, changes, runs and tests code.", tags: ["code"] },
      ...flowSkills,
    ],
  });
}

const noPush = () => Promise.reject(new PushNotificationNotSupportedError());

/** Serves one HTTP request. `signal` says that its caller has gone, which leaves its task running. */
export class A2aHandler implements A2ARequestHandler {
  constructor(
    private readonly backend: Backend,
    private readonly url: string,
    private readonly signal: AbortSignal,
  ) {}

  createTaskPushNotificationConfig = noPush;
  getTaskPushNotificationConfig = noPush;
  listTaskPushNotificationConfigs = noPush;
  deleteTaskPushNotificationConfig = noPush;

  /** It is public, so it says nothing of the project. */
  async getAgentCard(): Promise<AgentCard> {
    return cardOf(this.url, []);
  }

  async getAuthenticatedExtendedAgentCard(): Promise<AgentCard> {
    return cardOf(this.url, this.backend.flows());
  }

  async sendMessage(request: SendMessageRequest): Promise<Task> {
    const task = await this.begin(request);
    if (request.configuration?.returnImmediately) return task;
    for await (const progress of this.backend.follow(task.contextId, this.signal))
      if ("run" in progress && progress.run.approvals.length > 0) break;
    return this.getTask(task);
  }

  async *sendMessageStream(request: SendMessageRequest): AsyncGenerator<StreamResponse, void> {
    yield* this.stream(await this.begin(request));
  }

  async *resubscribe({ id }: { id: string }): AsyncGenerator<StreamResponse, void> {
    const task = await this.getTask({ id });
    if (hasEnded(task)) throw new UnsupportedOperationError("That task has ended. Use GetTask.");
    yield* this.stream(task);
  }

  async getTask({ id }: { id: string }): Promise<Task> {
    const task = (await this.backend.list(sessionOf(id))).flatMap(tasksOf).find((one) => one.id === id);
    if (!task) throw new TaskNotFoundError(`There is no task "${id.slice(0, 100)}".`);
    return task;
  }

  async cancelTask({ id }: { id: string }): Promise<Task> {
    if (!hasEnded(await this.getTask({ id }))) await this.backend.cancel(sessionOf(id));
    const task = await this.getTask({ id });
    if (task.status?.state !== TaskState.TASK_STATE_CANCELED) throw new TaskNotCancelableError("That task has ended.");
    return task;
  }

  async listTasks(request: ListTasksRequest): Promise<ListTasksResponse> {
    const { contextId, status, pageSize = 50, pageToken, statusTimestampAfter, includeArtifacts } = request;
    const [from, since] = [Number(pageToken), statusTimestampAfter ? Date.parse(statusTimestampAfter) : 0];
    if (!(pageSize >= 1 && pageSize <= 100 && Number.isInteger(from) && from >= 0 && since >= 0))
      throw new RequestMalformedError("Give a pageSize from 1 to 100, an earlier pageToken and an ISO 8601 time.");
    const timeOf = (task: Task) => Date.parse(task.status?.timestamp ?? "");
    const all = (await this.backend.list(contextId || undefined))
      .flatMap(tasksOf)
      .filter((task) => (!status || task.status?.state === status) && timeOf(task) >= since)
      .sort((a, b) => timeOf(b) - timeOf(a));
    const page = all.slice(from, from + pageSize);
    return {
      tasks: await Promise.all(
        page.map((task) => (includeArtifacts ? this.getTask(task) : { ...task, artifacts: [] })),
      ),
      nextPageToken: from + pageSize < all.length ? String(from + pageSize) : "",
      pageSize,
      totalSize: all.length,
    };
  }

  private async begin({ message }: SendMessageRequest): Promise<Task> {
    if (!message?.messageId) throw new RequestMalformedError("Send a message that has a messageId.");
    if (message.taskId) {
      await this.getTask({ id: message.taskId });
      throw new UnsupportedOperationError(
        "A task takes no further message, and no message gives an approval. To follow up, send only its contextId.",
      );
    }
    const run = await this.backend.start(this.jobOf(message), message.contextId).catch((error) => {
      throw toFailure(error).code === "invalid" ? new RequestMalformedError(error.message) : error;
    });
    return tasksOf(run)[0] as Task;
  }

  private jobOf({ parts }: Message): Job {
    const contents = parts.map(({ content }) => content);
    const wanted = contents.find((content) => content?.$case === "data" && content.value?.flow)?.value;
    if (wanted) {
      const flow = this.backend.flows().find(({ name }) => name === wanted.flow);
      if (!flow) throw new RequestMalformedError("No approved flow has that name. The extended card lists them.");
      return { flow: flow.file, inputs: wanted.inputs };
    }
    const texts = contents.map((content) => {
      if (content?.$case === "text") return content.value;
      if (content?.$case === "data") return JSON.stringify(content.value);
      throw new ContentTypeNotSupportedError("Send text or data parts. Name a file by its path in the project.");
    });
    const prompt = texts.join("\n\n").trim();
    if (!prompt) throw new RequestMalformedError("The message has no text.");
    return { prompt };
  }

  private async *stream(task: Task): AsyncGenerator<StreamResponse, void> {
    yield { payload: { $case: "task", value: task } };
    const about = { taskId: task.id, contextId: task.contextId, metadata: undefined };
    const artifact = (text: string, append: boolean, lastChunk: boolean): StreamResponse => ({
      payload: { $case: "artifactUpdate", value: { ...about, artifact: answerOf(text), append, lastChunk } },
    });
    let isMidReply = false;
    for await (const progress of this.backend.follow(task.contextId, this.signal)) {
      if ("run" in progress) {
        const now = tasksOf(progress.run).find(({ id }) => id === task.id) ?? task;
        const answer = hasEnded(now) && now.artifacts[0]?.parts[0]?.content?.value;
        if (answer) yield artifact(answer, false, true);
        yield { payload: { $case: "statusUpdate", value: { ...about, status: now.status } } };
        continue;
      }
      // Each reply of the model replaces the one before it, so the artifact ends as the answer.
      const { event } = progress;
      if (event.agent) continue;
      if (event.type === "text") yield artifact(event.text, isMidReply, false);
      isMidReply = event.type === "text" || (isMidReply && event.type !== "usage" && event.type !== "retry");
    }
  }
}
