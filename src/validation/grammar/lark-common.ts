const INT = "[0-9]+";
const DECIMAL = String.raw`(${INT}\.[0-9]*|\.${INT})`;
const EXPONENT = `[eE][+-]?${INT}`;
const FLOAT = `(${INT}${EXPONENT}|${DECIMAL}(${EXPONENT})?)`;
const NUMBER = `(${FLOAT}|${INT})`;

/** The terminals that `%import common` offers, as regexes. */
export const COMMON_TERMINALS: ReadonlyMap<string, string> = new Map(
  Object.entries({
    DIGIT: "[0-9]",
    HEXDIGIT: "[0-9a-fA-F]",
    INT,
    SIGNED_INT: `[+-]?${INT}`,
    DECIMAL,
    FLOAT,
    SIGNED_FLOAT: `[+-]?${FLOAT}`,
    NUMBER,
    SIGNED_NUMBER: `[+-]?${NUMBER}`,
    ESCAPED_STRING: String.raw`"([^"\\\n]|\\.)*"`,
    LCASE_LETTER: "[a-z]",
    UCASE_LETTER: "[A-Z]",
    LETTER: "[a-zA-Z]",
    WORD: "[a-zA-Z]+",
    CNAME: "[_a-zA-Z][_a-zA-Z0-9]*",
    WS_INLINE: "[ \t]+",
    WS: "[ \t\f\r\n]+",
    CR: "\r",
    LF: "\n",
    NEWLINE: "(\r?\n)+",
    SH_COMMENT: "#.*",
    CPP_COMMENT: "//.*",
    C_COMMENT: String.raw`/\*([^*]|\*+[^*/])*\*+/`,
    SQL_COMMENT: "--.*",
  }),
);
