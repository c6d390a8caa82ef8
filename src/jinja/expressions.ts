/** Compiles each expression to a closure once, so that rendering does not traverse the AST. */

import type { Call, Expression, Identifier } from "./ast.ts";
import { getBuiltin, getFilter, getTest } from "./filters.ts";
import { createAttributeGetter, getItem, getSlice } from "./members.ts";
import { OPERATORS, type Operator } from "./operators.ts";
import type { Scope } from "./scope.ts";
import { toPlainString } from "./serialize.ts";
import { TrustedString } from "./text.ts";
import { createDict, type Dict, isTruthy, toFloat, type Value } from "./values.ts";

export type Evaluate = (scope: Scope) => Value;

const NO_KWARGS: Dict = {};

export class ExpressionCompiler {
  /** The number of compiled expressions that read `loop`. A `for` body with none skips building that object. */
  loopReadCount = 0;
  readonly #specialTokenPattern: RegExp;

  constructor(specialTokenPattern: RegExp) {
    this.#specialTokenPattern = specialTokenPattern;
  }

  compileExpression(node: Expression | undefined): Evaluate {
    switch (node?.type) {
      case undefined:
        return compileConstant(undefined);
      case "StringLiteral":
        return compileConstant(new TrustedString(node.value, node.value.search(this.#specialTokenPattern) >= 0));
      case "IntegerLiteral":
        return compileConstant(node.value);
      case "FloatLiteral":
        return compileConstant(toFloat(node.value));
      case "Identifier":
        if (node.value === "loop") this.loopReadCount++;
        return (scope) => scope.get(node.value);
      case "ArrayLiteral":
      case "TupleLiteral":
        return this.#compileList(node.value);
      case "ObjectLiteral":
        return this.#compileDict([...node.value]);
      case "MemberExpression":
        return this.#compileMember(node);
      case "CallExpression":
        return this.compileCall(node);
      case "BinaryExpression":
        return compileBinary(
          node.operator.value,
          this.compileExpression(node.left),
          this.compileExpression(node.right),
        );
      case "UnaryExpression": {
        const argument = this.compileExpression(node.argument);
        if (node.operator.value === "not") return (scope) => !isTruthy(scope.budget, argument(scope));
        return compileBinary(node.operator.value, compileConstant(0), argument);
      }
      case "FilterExpression":
        return this.compileFilter(node.filter, this.compileExpression(node.operand));
      case "TestExpression": {
        const [operand, test] = [this.compileExpression(node.operand), getTest(node.test.value)];
        return (scope) => test(scope.budget, operand(scope)) !== node.negate;
      }
      case "SelectExpression":
        return this.#compileConditional(node.test, node.lhs, undefined);
      case "Ternary":
        return this.#compileConditional(node.condition, node.trueExpr, node.falseExpr);
      default:
        throw new Error("* and ** in a call are not supported");
    }
  }

  compileCall({ callee, args }: Call, caller?: Evaluate): Evaluate {
    const target = this.compileExpression(callee);
    const [positional, keyword] = this.#compileArguments(args);
    return (scope) => {
      scope.budget.spend(6);
      const callable = target(scope);
      if (typeof callable !== "function") throw new Error(`"${getLastIdentifier(callee)}" is not callable`);
      return callable(
        scope.budget,
        positional(scope),
        caller ? { ...keyword(scope), caller: caller(scope) } : keyword(scope),
      );
    };
  }

  compileFilter(node: Identifier | Call, operand: Evaluate): Evaluate {
    const filter = getFilter(getLastIdentifier(node));
    const [positional, keyword] = this.#compileArguments(node.type === "Identifier" ? [] : node.args);
    return (scope) => {
      scope.budget.spend(4);
      return filter(scope.budget, operand(scope), positional(scope), keyword(scope));
    };
  }

  #compileArguments(args: Call["args"]): [(scope: Scope) => Value[], (scope: Scope) => Dict] {
    const keywords = args
      .filter((arg) => arg.type === "KeywordArgumentExpression")
      .map(({ key, value }): [Expression, Expression] => [{ type: "StringLiteral", value: key.value }, value]);
    const positional = this.#compileList(args.filter((arg) => arg.type !== "KeywordArgumentExpression"));
    return [positional, keywords.length > 0 ? this.#compileDict(keywords) : () => NO_KWARGS];
  }

  #compileList(nodes: (Expression | undefined)[]): (scope: Scope) => Value[] {
    const items = nodes.map((node) => this.compileExpression(node));
    return (scope) => items.map((item) => item(scope));
  }

  #compileDict(nodes: [Expression, Expression][]): (scope: Scope) => Dict {
    const entries = nodes.map(([key, value]) => [this.compileExpression(key), this.compileExpression(value)] as const);
    return (scope) => {
      scope.budget.spend(8 * entries.length);
      return createDict(entries.map(([key, value]) => [toPlainString(scope.budget, key(scope)), value(scope)]));
    };
  }

  #compileMember({ object, property, computed }: Extract<Expression, { type: "MemberExpression" }>): Evaluate {
    const owner = this.compileExpression(object);
    if (property.type === "SliceExpression") {
      const bounds = this.#compileList([property.start, property.stop, property.step]);
      return (scope) => getSlice(scope.budget, owner(scope), ...(bounds(scope) as [Value, Value, Value]));
    }
    if (property.type === "Identifier" && !computed) {
      const getAttribute = createAttributeGetter(property.value);
      return (scope) => getAttribute(owner(scope));
    }
    const key = this.compileExpression(property);
    return (scope) => getItem(scope.budget, owner(scope), key(scope));
  }

  #compileConditional(test: Expression, ifTrue: Expression, ifFalse: Expression | undefined): Evaluate {
    const [condition, first, second] = [
      this.compileExpression(test),
      this.compileExpression(ifTrue),
      this.compileExpression(ifFalse),
    ];
    return (scope) => (isTruthy(scope.budget, condition(scope)) ? first(scope) : second(scope));
  }
}

function compileConstant(value: Value): Evaluate {
  return () => value;
}

function compileBinary(symbol: string, left: Evaluate, right: Evaluate): Evaluate {
  if (symbol === "and" || symbol === "or") {
    const shortCircuitValue = symbol === "or";
    return (scope) => {
      const first = left(scope);
      return isTruthy(scope.budget, first) === shortCircuitValue ? first : right(scope);
    };
  }
  const operator = getBuiltin<Operator>(OPERATORS, "operator", symbol);
  return (scope) => operator(scope.budget, left(scope), right(scope));
}

/** The last name in `a`, `a.b` or `a.b()`. */
export function getLastIdentifier(node: Expression): string {
  if (node.type === "CallExpression") return getLastIdentifier(node.callee);
  const last = node.type === "MemberExpression" ? node.property : node;
  return last.type === "Identifier" ? last.value : "";
}
