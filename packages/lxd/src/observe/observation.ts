import pLimit from "p-limit";
import type { Client, Remotes, ServerInfo } from "../client/index.js";
import type { Ask, Live, Question, World } from "../model/live.js";

const QUESTIONS_AT_ONCE = 16;

/** A server as it was listed, and the answers that have been fetched from it since. */
export class Observation implements World {
  readonly remote: string;
  readonly server: ServerInfo;
  readonly #answers = new Map<string, unknown>();
  readonly #open = new Map<string, Question<unknown>>();

  constructor(
    readonly client: Client,
    private readonly remotes: Remotes,
    readonly resources: readonly Live[],
    readonly asset: World["asset"],
  ) {
    this.remote = client.remote;
    this.server = client.server;
  }

  readonly ask: Ask = <Answer>(question: Question<Answer>) => {
    if (!this.#answers.has(question.id)) this.#open.set(question.id, question);
    return this.#answers.get(question.id) as Answer | undefined;
  };

  /** Tells whether any question was open. */
  async fetchAnswers(): Promise<boolean> {
    const questions = [...this.#open.values()];
    this.#open.clear();
    await pLimit(QUESTIONS_AT_ONCE).map(questions, async (question) => {
      this.#answers.set(question.id, await question.answer(this.client, this.remotes));
    });
    return questions.length > 0;
  }
}

/** Runs a pure computation again until it has asked nothing new. */
export async function withAnswers<Result>(
  observations: readonly Observation[],
  compute: () => Result,
): Promise<Result> {
  for (;;) {
    const result = compute();
    const fetched = await Promise.all(observations.map((observation) => observation.fetchAnswers()));
    if (!fetched.includes(true)) return result;
  }
}
