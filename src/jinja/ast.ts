/** The AST that `@huggingface/jinja` produces. The package does not export these types. */
import { Template } from "@huggingface/jinja";

export type Expression =
  | Identifier
  | Call
  | { type: "StringLiteral"; value: string }
  | { type: "IntegerLiteral" | "FloatLiteral"; value: number }
  | { type: "ArrayLiteral" | "TupleLiteral"; value: Expression[] }
  | { type: "ObjectLiteral"; value: Map<Expression, Expression> }
  | { type: "MemberExpression"; object: Expression; property: Expression | Slice; computed: boolean }
  | { type: "BinaryExpression"; operator: { value: string }; left: Expression; right: Expression }
  | { type: "UnaryExpression"; operator: { value: string }; argument: Expression }
  | { type: "FilterExpression"; operand: Expression; filter: Identifier | Call }
  | { type: "TestExpression"; operand: Expression; negate: boolean; test: Identifier }
  | { type: "SelectExpression"; lhs: Expression; test: Expression }
  | { type: "Ternary"; condition: Expression; trueExpr: Expression; falseExpr: Expression };

export type Statement =
  | Expression
  | For
  | { type: "If"; test: Expression; body: Statement[]; alternate: Statement[] }
  | { type: "Set"; assignee: Expression; value: Expression | null; body: Statement[] }
  | { type: "Macro"; name: Identifier; args: (Identifier | KeywordArgument)[]; body: Statement[] }
  | { type: "CallStatement"; call: Call; callerArgs: (Identifier | KeywordArgument)[] | null; body: Statement[] }
  | { type: "FilterStatement"; filter: Identifier | Call; body: Statement[] }
  | { type: "Break" | "Continue" | "Comment" };

export interface Identifier {
  type: "Identifier";
  value: string;
}

export interface Call {
  type: "CallExpression";
  callee: Expression;
  args: (Expression | KeywordArgument)[];
}

export interface KeywordArgument {
  type: "KeywordArgumentExpression";
  key: Identifier;
  value: Expression;
}

interface Slice {
  type: "SliceExpression";
  start?: Expression;
  stop?: Expression;
  step?: Expression;
}

export interface For {
  type: "For";
  loopvar: Expression;
  iterable: Expression;
  body: Statement[];
  defaultBlock: Statement[];
}

export function parseTemplate(jinja: string): Statement[] {
  try {
    // Python's Jinja normalizes every line break to `\n`.
    return new Template(jinja.replace(/\r\n?/g, "\n")).parsed.body as Statement[];
  } catch (error) {
    // On unclosed input, the parser reads past its last token and throws a TypeError.
    throw error instanceof TypeError ? new SyntaxError("a tag or a block is never closed") : error;
  }
}
