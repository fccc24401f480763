// Makes values of TypeScript types.

import ts from "typescript";

export const [MARKER, FILLER] = process.argv.slice(2);
const { TypeFlags, SymbolFlags } = ts;

export class Values {
  constructor(checker) {
    this.checker = checker;
  }

  /**
   * Yields a value for each place in `type` that takes any string, with the marker there. Types
   * recur, so each is entered once under each key.
   */
  *marked(type, keys = [], seen = new Map(), lists = []) {
    if (type.flags & ANY_STRING) {
      yield { keys, value: MARKER };
    } else if (type.isUnion()) {
      for (const member of type.types) yield* this.marked(member, keys, seen, lists);
    } else if (this.isList(type)) {
      if (lists.includes(type)) return;
      for (const item of this.marked(type.getNumberIndexType(), keys, seen, [...lists, type])) {
        yield { ...item, value: [item.value] };
      }
    } else if (isData(type) && isNew(seen, type, keys.at(-1))) {
      const rest = this.least(type);
      for (const { key, type: inner, isId } of this.members(type)) {
        for (const item of this.marked(inner, [...keys, key], seen)) {
          yield { isId, ...item, value: { ...rest, [key]: item.value } };
        }
      }
    }
  }

  /** A value with only what `type` requires. */
  least(type, depth = 0) {
    if (type.isLiteral()) return type.value;
    if (type.flags & TypeFlags.StringLike) return FILLER;
    if (type.flags & TypeFlags.NumberLike) return 1;
    if (type.flags & TypeFlags.BooleanLike) return true;
    if (type.isUnion()) {
      return type.types.reduce((found, it) => found ?? this.least(it, depth), undefined);
    }
    if (depth > DEEPEST) return undefined;
    if (this.isList(type)) {
      const item = this.least(type.getNumberIndexType(), depth + 1);
      return item === undefined ? [] : [item];
    }
    if (!isData(type)) return undefined;
    const required = this.members(type).filter((member) => member.isRequired);
    return Object.fromEntries(required.map((it) => [it.key, this.least(it.type, depth + 1)]));
  }

  isList(type) {
    return type.flags & STRUCTURE && this.checker.isArrayLikeType(type);
  }

  members(type) {
    const members = type.getProperties().map((property) => ({
      key: property.name,
      type: this.checker.getTypeOfSymbol(property),
      isRequired: !(property.flags & SymbolFlags.Optional),
      isId: /\bSnowflake\b/.test(property.declarations?.[0]?.type?.getText() ?? ""),
    }));
    const anyKey = type.getStringIndexType();
    return anyKey ? [...members, { key: "any_key", type: anyKey }] : members;
  }
}

/** Whether it is an object that JSON can hold, unlike a function, a buffer or a stream. */
function isData(type) {
  const hasMethod = (property) => property.flags & SymbolFlags.Method;
  return (
    type.flags & STRUCTURE &&
    !type.getCallSignatures().length &&
    !type.getProperties().some(hasMethod)
  );
}

function isNew(seen, type, key) {
  const keys = seen.get(type) ?? new Set();
  seen.set(type, keys);
  return !keys.has(key) && keys.add(key);
}

const ANY_STRING = TypeFlags.String | TypeFlags.Any | TypeFlags.Unknown;
const STRUCTURE = TypeFlags.Object | TypeFlags.Intersection;
const DEEPEST = 5;
