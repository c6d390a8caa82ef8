/** Generates synthetic prose and code, deterministically for a given seed. */
const WORDS = `the a request stream cache value handler returns when every config file test should error buffer
  token reads writes before after region limit retry parser module change because with into from empty`.split(/\s+/);
const NON_ASCII_WORDS = ["naïve", "größer", "配置文件", "→", "ошибка", "✅"];

export class TextGenerator {
  #state: number;

  constructor(seed: number) {
    this.#state = seed;
  }

  /** Returns an integer in [0, `bound`). */
  nextInt(bound: number): number {
    this.#state = (this.#state * 48_271) % 0x7fff_ffff;
    return this.#state % bound;
  }

  generateWord(): string {
    return this.pickItem(WORDS);
  }

  generateProse(wordCount: number): string {
    const nextWord = (): string => (this.nextInt(60) === 0 ? this.pickItem(NON_ASCII_WORDS) : this.generateWord());
    return `${Array.from({ length: wordCount }, nextWord).join(" ")}.`;
  }

  generateCode(lineCount: number): string {
    return Array.from({ length: lineCount }, () => this.#generateLine()).join("\n");
  }

  #generateLine(): string {
    const nextName = (): string => `${this.generateWord()}_${this.generateWord()}`;
    return this.pickItem([
      `  const ${nextName()} = await ${nextName()}("${this.generateWord()}", { limit: ${this.nextInt(5000)} });`,
      `  if (${nextName()}.length < ${this.nextInt(99)} || !${nextName()}) throw new Error("${this.generateProse(4)}\\n");`,
      `  // ${this.generateProse(9)}`,
      `export function ${nextName()}(${nextName()}: Map<string, number[]>): Promise<void> {`,
      `\treturn <div className="${this.generateWord()}">{${nextName()}.replace(/\\s+/g, '')}</div>;`,
      "}\n",
    ]);
  }

  pickItem(items: string[]): string {
    return items[this.nextInt(items.length)] as string;
  }
}
