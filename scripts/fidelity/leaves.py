"""For each kind, the templates that end a branch. Most are values on which interpreters are apt to disagree.

Whatever sets the length of a result is a `size`, which keeps every program quick.
"""


def split(text: str) -> list[str]:
    return [part.strip() for line in text.strip().splitlines() for part in line.split(" ¦ ")]


TEXTS = {
    "num": "0 ¦ 1 ¦ 2 ¦ 3 ¦ 4 ¦ 7 ¦ 10 ¦ -1 ¦ -2 ¦ 0.1 ¦ 0.5 ¦ 2.5 ¦ <real> ¦ <real> ¦ <number>",
    "real": """
        0 ¦ -0 ¦ 1 ¦ -7 ¦ 42 ¦ 255 ¦ 1000 ¦ 0.1 ¦ 0.3 ¦ -0.5 ¦ 1.5 ¦ -2.5 ¦ 96.5 ¦ 0.05 ¦ 9.995 ¦ 999999.5 ¦ 123456.789
        1e-5 ¦ 0.0001 ¦ 1e15 ¦ 1e17 ¦ 1e21 ¦ 1e23 ¦ 0.49999999999999994 ¦ 2147483648 ¦ -4294967297 ¦ std.pi ¦ <extreme>
    """,
    "extreme": """
        9007199254740991 ¦ 9007199254740992 ¦ 9007199254740993 ¦ -9007199254740991 ¦ 4503599627370497.5
        9223372036854775807 ¦ -9223372036854775808 ¦ 18446744073709551616 ¦ 1.7976931348623157e308 ¦ 1e100
        2.2250738585072014e-308 ¦ 5e-324 ¦ 1e-400 ¦ 1e-17
    """,
    "int": "0 ¦ 1 ¦ 2 ¦ 3 ¦ 5 ¦ 6 ¦ 12 ¦ -1 ¦ -8 ¦ 255 ¦ 2.5 ¦ -1.5 ¦ 4294967296 ¦ 9007199254740991",
    "shift": "0 ¦ 1 ¦ 1 ¦ 2 ¦ 3 ¦ 1.5 ¦ 31 ¦ 32 ¦ 53 ¦ 63 ¦ 64 ¦ 65",
    "size": "0 ¦ 0 ¦ 1 ¦ 1 ¦ 2 ¦ 2 ¦ 3 ¦ 3 ¦ 5 ¦ 9 ¦ -1 ¦ -2 ¦ 1.5",
    "index": "0 ¦ 0 ¦ 0 ¦ 1 ¦ 1 ¦ 2 ¦ -0 ¦ 0.5 ¦ 1.9",
    "bound": "0 ¦ 1 ¦ 2 ¦ 3 ¦ 4 ¦ 99 ¦ -1 ¦ -2 ¦ -99 ¦ null ¦ null ¦ 0.5 ¦ 2.5 ¦ -1.5 ¦ 1e10",
    "step": "1 ¦ 1 ¦ 2 ¦ 2 ¦ 3 ¦ 99 ¦ null ¦ null ¦ 1.5 ¦ 0 ¦ -1",
    "unit": "0 ¦ 1 ¦ -1 ¦ 0.5 ¦ -0.25 ¦ 0.9 ¦ 2 ¦ 3 ¦ 10",
    "codepoint": "0 ¦ 10 ¦ 65 ¦ 65.9 ¦ 127 ¦ 233 ¦ 8364 ¦ 55296 ¦ 65535 ¦ 128512 ¦ 1114111 ¦ 1114112 ¦ -1",
    "letter": r"'a' ¦ 'Z' ¦ 'é' ¦ '😀' ¦ '\n' ¦ '\u0000' ¦ ''",
    "character": "<letter> ¦ <codepoint>",
    "near": "(0.1 + 0.2) ¦ 0.3 ¦ 0.3 ¦ 0.30000000000000004 ¦ (0.1 * 3) ¦ (0.7 - 0.4)",
    "tiny": "0 ¦ -0 ¦ 1e-17 ¦ -1e-17 ¦ 1e-300 ¦ 5e-324 ¦ 2e-16",
    "bool": "true ¦ false",
    "str": """
        '' ¦ 'a' ¦ "b" ¦ 'abc' ¦ 'é😀' ¦ <word> ¦ <word> ¦ <word> ¦ <scalar> ¦ <quoted> ¦ <verbatim> ¦ <block>
    """,
    "word": r"""
        '' ¦ 'a' ¦ 'aaa' ¦ 'abab' ¦ 'a,b,,c' ¦ ',a,' ¦ 'Hello World' ¦ 'éÉß' ¦ 'aé😀b😀' ¦ 'İıK' ¦ ' a b ' ¦ 'a\nb\n'
        '\t\u00a0a\u0085\f\r' ¦ '\u000ba\u2003' ¦ '$a$$' ¦ "it's \"x\"" ¦ '<&>' ¦ 'a\\b' ¦ '\u007f\u009f\u001b' ¦ 'a/b/c'
    """,
    "part": "'a' ¦ 'a' ¦ 'b' ¦ 'aa' ¦ 'ab' ¦ ',' ¦ ', ' ¦ ' ' ¦ 'é' ¦ '😀' ¦ '\\n' ¦ ''",
    # Strings that YAML, TOML or INI might read as something else.
    "scalar": r"""
        'true' ¦ 'No' ¦ 'on' ¦ 'y' ¦ 'null' ¦ '~' ¦ '1' ¦ '-1' ¦ '1.5' ¦ '1e3' ¦ '0x1f' ¦ '0b1' ¦ '0o7' ¦ '1_0' ¦ '.inf'
        '.NaN' ¦ '2001-01-02' ¦ '1-2' ¦ '-' ¦ '---' ¦ '.' ¦ 'a.b' ¦ 'a-b_c' ¦ 'a/b' ¦ 'a: b' ¦ 'a b' ¦ '#a' ¦ 'é' ¦ ''
        'e' ¦ '1.2.3' ¦ 'a\n' ¦ 'a\n\n' ¦ '\n' ¦ ' a\nb\n' ¦ 'a\nb'
    """,
    "key": "'a' ¦ 'a' ¦ 'b' ¦ 'c' ¦ 'h' ¦ 'missing' ¦ ''",
    "pattern": "'' ¦ '%%' ¦ '%s' ¦ '%s %s' ¦ '%d,%5.2f,%s' ¦ '%*d' ¦ '%(a)s %s' ¦ '%' ¦ '%z'",
    "indent": r"'' ¦ ' ' ¦ '  ' ¦ '\t' ¦ '--'",
    "digits": """
        '0' ¦ '7' ¦ '-12' ¦ '+5' ¦ '007' ¦ '-0' ¦ '755' ¦ 'ff' ¦ 'aBc' ¦ '0x1' ¦ '' ¦ '-' ¦ ' 1' ¦ '1.5' ¦ '1_0' ¦ ':' ¦ '10'
        '9007199254740993' ¦ '1234567012345670123' ¦ '77777777777777777777777'
    """,
    "base64": r"""
        '' ¦ 'YQ==' ¦ 'YWI=' ¦ 'YWJj' ¦ 'w6k=' ¦ '/w==' ¦ 'AA==' ¦ '+/+/' ¦ 'YR==' ¦ 'YQ' ¦ 'YQ==YQ==' ¦ 'YWJj\n\n\n\n'
        '-_-_'
    """,
    "bytes": """
        [] ¦ [97] ¦ [0, 255] ¦ [195, 169] ¦ [240, 159, 152, 128] ¦ [240, 159, 97] ¦ [237, 160, 128] ¦ [192, 128] ¦ [256]
        [97.5] ¦ [239, 187, 191, 97] ¦ std.encodeUTF8(<word>)
    """,
    "nums": """
        [] ¦ [1] ¦ [1, 2, 3] ¦ [3, 1, 2, 1] ¦ [0, 1, 2, 3, 4, 5] ¦ [2, 2, -2] ¦ [0.1, 0.2, 0.3] ¦ [<num>, <num>,]
        [<near>, <near>] ¦ [<tiny>, <tiny>]
    """,
    "strs": r"""
        [] ¦ ['a'] ¦ ['a', 'b', 'c'] ¦ ['b', 'a', 'B', 'a'] ¦ ['', 'ab', 'é'] ¦ ['😀', '\uffff', 'z'] ¦ [<str>, <str>]
    """,
    "bools": "[] ¦ [<bool>] ¦ [<bool>, <bool>, <bool>] ¦ [<bool>, <lazy>] ¦ [<bool>, 1]",
    "arrs": "[] ¦ [[]] ¦ [<nums>, <nums>] ¦ [[2], [1, 2], [1], []] ¦ [<arr>, <arr>] ¦ [[1], null, [2]]",
    "records": "[] ¦ [{ k: 2, v: 'a' }, { k: 1 }, { k: 2, v: 'b' }] ¦ [{ k: 1, v: 'c' }, { k: 3 }] ¦ [{ k:: 2 }]",
    "arr": "<nums> ¦ <nums> ¦ <strs> ¦ <arrs> ¦ [<any>, <any>] ¦ [null, true, 'a', 1, {}] ¦ <records> ¦ <lazies>",
    "lazy": "error 'unused' ¦ error 'unused' ¦ 1 / 0 ¦ {}.x ¦ [][0] ¦ assert false; 1",
    "lazies": "[<lazy>] ¦ [1, <lazy>] ¦ [<lazy>, 2, 3] ¦ [1, 2, <lazy>]",
    "sequence": "<arr> ¦ <str> ¦ 'abcdef' ¦ 'aé😀bç' ¦ [0, 1, 2, 3, 4, 5]",
    "deep": "'a' ¦ [] ¦ ['a', ['b', [], ['é']]] ¦ [<strs>, <strs>] ¦ [[null, [1]], 2] ¦ <arrs>",
    # Every `obj` has a number `a`, a string `b` and an array of numbers `c`.
    "obj": """
        { a: 1, b: 'x', c: [2] } ¦ { a: 0.1, b:: 'y', c: [] } ¦ { a:: 2, b: 'n' + self.a, c::: [self.a] }
        { a: 3, b: '', c: [$.a], h:: <lazy> }
    """,
    "map": """
        {} ¦ <obj> ¦ <obj> ¦ { h:: 1 } ¦ { a: null, b: { c: null, d: [] } } ¦ { b: { c: 1, h:: 2 }, 'é': 1, Z: 2, '': 3 }
        { a: <any> } ¦ { a: 1, b: <lazy> } ¦ { assert false, h:: 1 } ¦ { assert self.a == 1, a: 1, b: self.a }
        ({ a:: 1, c: 2 } + { a: 2, c+: 3 }) ¦ { a+: 1, b+: { c: 2 } } ¦ { '😀': 1, '\\uffff': 2 }
    """,
    "data": "<any> ¦ <table> ¦ <table> ¦ [] ¦ [<table>, <atom>] ¦ [[<atom>, []], [[<atom>]], {}] ¦ <atom>",
    "atom": "<num> ¦ <real> ¦ <scalar> ¦ <scalar> ¦ <str> ¦ <bool> ¦ null ¦ [] ¦ {}",
    "table": """
        <map> ¦ { <scalar>: <atom> } ¦ { <scalar>: <atom>, k: [<atom>, <atom>] } ¦ { k: { <scalar>: { j: <atom> } }, z: 1 }
        { k: [{ a: <atom>, b: [<atom>] }, {}], h:: 1 } ¦ { k: [[<atom>], { a: <atom> }], j: {} }
    """,
    "ini": """
        { sections: {} } ¦ { main: <table>, sections: { s: <table> } } ¦ { sections: { b: { k: <arr> }, a: {}, h:: {} } }
        { main:: { a: 1 }, sections:: { <scalar>: { k: <atom> } } } ¦ { main: { a: <atom> } }
    """,
    "jsonml": """
        ['a'] ¦ ['a', <str>] ¦ ['a', { k: <atom>, h:: 1 }, <word>, ['b', {}]] ¦ ['a', ['b', ['c', <word>]], 'd']
        ['a', <map>]
    """,
    "any": "<num> ¦ <num> ¦ <str> ¦ <str> ¦ <bool> ¦ null ¦ <nums> ¦ <strs> ¦ <obj> ¦ <atom> ¦ <table>",
    "wrong": "null ¦ true ¦ 0 ¦ 2 ¦ '' ¦ 'ab' ¦ [] ¦ [1] ¦ ['a'] ¦ [null] ¦ {} ¦ { a: 1 } ¦ function(x) x ¦ error 'unused'",
    "fn": "function(x) x ¦ function(x) x * 2 ¦ function(x, y=1) x - y ¦ function(x) -x ¦ function(x) x % 2 ¦ std.abs",
    "mapper": "function(x) x ¦ function(x) [x] ¦ function(_) 1 ¦ function(x, y='!') x + y ¦ std.type ¦ std.toString",
    "spreader": """
        function(x) [x, x] ¦ function(x) [] ¦ function(x) x + x ¦ function(x) null ¦ function(_) [1] ¦ function(x) x
    """,
    "test": "function(x) true ¦ function(x) false ¦ function(x) x != 1 ¦ std.isString ¦ function(x, y=2) x == y",
    "pair": "function(x, y) [x, y] ¦ function(x, y) x + y ¦ function(x, y) x ¦ function(x, y) y ¦ function(x, y, z=0) z",
    "strkey": "std.length ¦ std.asciiLower ¦ function(s) s ¦ function(s) 0 ¦ function(s) [std.length(s), s]",
    "recordkey": "function(r) r.k ¦ function(r) -r.k ¦ function(r) [r.k] ¦ function(r) 'k' + r.k",
    "colon": ": ¦ : ¦ : ¦ :: ¦ :::",
    "plus": "+: ¦ +: ¦ +: ¦ +:: ¦ +::: ¦ :",
    "compare": "< ¦ <= ¦ > ¦ >= ¦ == ¦ !=",
    "equal": "== ¦ !=",
    "arithmetic": "+ ¦ - ¦ * ¦ / ¦ % ¦ * ¦ /",
    "operator": "<arithmetic> ¦ <arithmetic> ¦ <arithmetic> ¦ & ¦ | ¦ ^ ¦ << ¦ >>",
    "logic": "&& ¦ ||",
    "prefix": "- ¦ - ¦ + ¦ ~ ¦ - - ¦ -~ ¦ ~- ¦ -+",
    "digit": "1 ¦ 2 ¦ 3 ¦ 4 ¦ 5 ¦ 7 ¦ 8",
    "term": "<digit> ¦ <digit> ¦ <prefix><digit> ¦ <prefix><digit> ¦ <prefix>[<digit>][0] ¦ <prefix>{ a: <digit> }.a ¦ 0.1",
    "keyword": """
        if <bool> then <term> else <term> ¦ local v = <term>; v ¦ assert true; <term> ¦ if true then <term>
        if true then 0.1 else error 'unused'
    """,
    "clause": "<bool> ¦ !<bool> ¦ !!<bool> ¦ <term> <compare> <term> ¦ <key> in { a: 1, h:: 2 } ¦ <bool> <equal> !<bool>",
    # What `importstr` and `importbin` read.
    "content": "text ¦ é😀 ¦ { not: jsonnet ¦ \ufeffmarked ¦ 'quoted' \\n",
}

LEAVES = {kind: split(text) for kind, text in TEXTS.items()}
LEAVES["content"] += ["", "a\nb\n", "a\r\nb\r", "\0\t "]

# These are not whole expressions, or must stay bare to try precedence, so they never get parentheses.
FRAGMENTS = {
    *["colon", "plus", "compare", "equal", "arithmetic", "operator", "logic", "prefix", "term", "keyword", "clause"],
    *["content", "scalar"],
}
