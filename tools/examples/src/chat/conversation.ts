/** A chat with a memory. The terminal and the web page share it. */
import type { ChatMessage, GenerationOptions, TextGenerator } from '@custos/models';

export const DEFAULT_MODEL = 'HuggingFaceTB/SmolLM2-135M-Instruct';
const ANSWER_TOKENS = 512;

export class Conversation {
  /** Questions and answers, by turns. */
  private history: ChatMessage[] = [];

  constructor(
    private readonly generator: TextGenerator,
    private readonly system?: string,
  ) {}

  /** Yields the answer as it comes. What was said before an abort counts as the answer. */
  async *ask(question: string, options: GenerationOptions = {}): AsyncGenerator<string> {
    const { generator, system } = this;
    const maxTokens = options.maxTokens ?? ANSWER_TOKENS;
    const opening = system ? [{ role: 'system', content: system }] : [];
    let turns = [...this.history, { role: 'user', content: question }];
    // The oldest turns make room for the answer.
    const room = generator.maxLength - Math.min(maxTokens, generator.maxLength / 2);
    while (turns.length > 1 && generator.encode([...opening, ...turns]).length > room) turns = turns.slice(2);

    let answer = '';
    try {
      for await (const piece of generator.stream([...opening, ...turns], { ...options, maxTokens })) {
        answer += piece;
        yield piece;
      }
    } catch (error) {
      if (!options.signal?.aborted) throw error;
    }
    this.history = [...turns, { role: 'assistant', content: answer }];
  }

  forget(): void {
    this.history = [];
  }
}
