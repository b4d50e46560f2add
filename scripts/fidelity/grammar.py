"""For each kind, the templates that nest: the language itself.

`<num>` is a hole for an expression of that kind. `T` is the kind being made, and `U` is some other, the same throughout.
`@X`, `@Y` and `@Z` are new variables, which a hole sees only if it lists them, as in `<T @X:num>`. Since they may shadow
others, it sees no older variable of those names either, unless it says `outer`. `member` marks a hole within an
object, where `self` and `super` change meaning. Field `c` may use `b`, and `b` may use `a`, so that there is no cycle.
"""

from leaves import split

SCOPES = """
    local @X = <U>; <T @X:U>
    local @X = <U>, @Y = <T @X:U>; <T @X:U @Y:T>
    local @Y = <T @X:U>, @X = <U>; @Y
    local @X = <T>; local @Y = @X; local @X = <U>; @Y
    local @X = <lazy>; <T>
    if <bool> then <T> else <T>
    if true then <T> else <lazy>
    assert <bool> || true : <lazy>; <T>
    [<T>, <lazy>][0]
    { k: <T member>, j: <lazy> }.k
    { local @X = <U member>, k:: <T member @X:U> }['k']
"""

CALLS = """
    (function(@X) <T @X:U>)(<U outer>)
    (function(@X) @X)(@X=<T outer>)
    local @Y(@X) = @X; @Y(@X=<T>)
    local @Y = function(@X) @X; @Y(<T>) tailstrict
    local @Z(@X, @Y=<T @X:U>) = @Y; @Z(<U>)
    local @Z(@X=@Y, @Y=<T>) = @X; @Z()
    local @Z(@X=@Y, @Y=<lazy>,) = @X; @Z(@Y=<T>,)
    local @Z(@X, @Y) = <T @X:T @Y:U>; @Z(@Y=<U>, @X=<T>)
    local @Z(@X, @Y=1) = <T @X:T @Y:U>; @Z(<T>, @Y=<U>) tailstrict
    local @Z(@X, @Y=<lazy>) = @X; @Z(<T>) tailstrict
    (function(@X, @Y) @Y)(<lazy>, <T outer>)
    (function(@X=<T>, @Y) @X)(@Y=<lazy>)
    local @X = <T>; (function(@X, @Y=@X) @Y)(<T @X:T>)
    (function(@X) function(@Y) <T @X:T @Y:U>)(<T outer>)(<U outer>)
    local @Z(@X, @Y) = if @X <= 0 then @Y else @Z(@X - 1, @Y) tailstrict; @Z(<size>, <T>)
    local @X(n) = if n <= 0 then <T> else @Y(n - 1), @Y(n) = @X(n - 1); @Y(<size>)
    { f(@X, @Y=self.k):: @Y, k: <T member> }.f(<lazy>)
    ({ f(@X):: <T member @X:T> } + { f(@Y):: super.f(@X=@Y) }).f(<T outer>)
"""

BRANCHES = {
    "num": """
        <num> <arithmetic> <num> ¦ <num> <arithmetic> <num> <arithmetic> <num> ¦ <prefix><num> ¦ <arithmetics>
        <int> & <int> ¦ <int> | <int> ^ <int> ¦ <int> << <shift> ¦ <int> >> <shift> ¦ <real> % <real>
        <obj>.a ¦ <obj>['a'] ¦ (<nums> + [1, 2, 3])[<index>] ¦ <fn>(<num>) ¦ std.length(<arr>) ¦ std.length(<lazies>)
    """,
    "arithmetics": """
        <term> <operator> <term> <operator> <term> ¦ <term> <arithmetic> <term> <arithmetic> <term> <operator> <term>
        <term> <operator> <keyword> <operator> <term> ¦ <prefix><keyword> <operator> <term>
    """,
    "bool": """
        <num> <compare> <num> ¦ <str> <compare> <str> ¦ <nums> <compare> <nums> ¦ <any> <equal> <any> ¦ <equality>
        <bool> <logic> <bool> <logic> <bool> ¦ !<bool> ¦ <key> in <map> ¦ false && <lazy> ¦ true || <lazy> ¦ <conditions>
    """,
    "conditions": """
        <clause> <logic> <clause> <logic> <clause> ¦ <arithmetics> <compare> <arithmetics> ¦ <clause> <equal> <clause>
        !if <clause> then <clause> else <clause> <logic> <clause> ¦ <clause> <logic> local v = <clause>; v <logic> <clause>
        'a' + <part> in { a: 1, ab: 2 } <equal> <bool> ¦ <term> <compare> <keyword> <operator> <term>
    """,
    "equality": """
        <near> <compare> <near> ¦ <tiny> <compare> <tiny> ¦ [<near>] <compare> [<near>] ¦ 1 + <tiny> <equal> 1
        { a: <tiny> } <equal> { a: <tiny>, h:: <lazy> } ¦ <extreme> <compare> <extreme> ¦ <map> <equal> <map>
        <lazies> <equal> <nums> ¦ [0, <lazy>] <compare> [1, <lazy>] ¦ <strs> <compare> <strs> ¦ <arrs> <compare> <arrs>
        local @X = <any>; @X <equal> @X ¦ <fn> <equal> <atom> ¦ <near> <equal> if true then <near>
    """,
    "str": "<str> + <str> ¦ <concatenation> ¦ <format> ¦ <obj>.b ¦ <str>[<bound>:<bound>] ¦ (<str> + 'é😀z')[<index>]",
    "concatenation": """
        <str> + <any> ¦ <any> + <str> ¦ '' + <real> ¦ <num> + <num> + <part> + <num> + <num> ¦ '' + <data> ¦ [<word>] + ''
        ({ k: <str member> } + { k+: <any member> }).k ¦ ({ k: <any member> } { k<plus> <str member> }).k
        ({ k: <real> } { k+: <part> } { ['k']+: <real> }).k ¦ ({ k: { j: 'a' } } + { k+: { j+: <data member> } }).k.j
        ({ k: 'a' } + { [@X]+: <real> for @X in ['k'] }).k ¦ <part> + <keyword> ¦ '%s' % <keyword> ¦ <part> { k: <real> }
        '%s' % <real> + <real> ¦ '%s' % '%s' % <real> ¦ '%s|' % <term> + <term> ¦ std.foldl(<pair>, <nums>, '') + ''
    """,
    "nums": """
        <nums> + <nums> ¦ [<num>, <num>] ¦ <obj>.c ¦ <nums>[<bound>:<bound>] ¦ <loop> ¦ <loop>
    """,
    "loop": """
        [<num @X:num> for @X in <nums outer>]
        [<num @X:num>, for @X in <nums outer> if <bool @X:num>]
        [<num @X:num @Y:num> for @X in <nums outer> for @Y in <nums @X:num>]
        [@X for @X in <nums outer> if <bool @X:num> for @X in [@X, <num @X:num>] if <bool @X:num> if true]
        [<num> for @X in <lazies>]
        [@Y for @X in <lazies> for @Y in <nums>]
        [<lazy> for @X in <nums outer> if false for @Y in <lazy>]
        [[@X for @X in [<num outer>, <lazy>]][0]]
        [@Y(1) for @Y in [function(@Z) <num @X:num @Z:num> for @X in <nums outer>]]
        local @X = <num>, @Y = <U>; [@X for @Z in <nums> if @Y != null]
        local @X = <nums>, @Y = <num>; [@Y for @Z in @X for @X in @X]
        [std.length([<lazy> for @X in <arr outer>])]
    """,
    "strs": "<strs> + <strs> ¦ [<str>, <str>] ¦ [<str @X:U> for @X in [<U outer>, <U outer>]]",
    "arr": "<nums> ¦ <strs> ¦ <arr> + <arr> ¦ [<any>, <any>] ¦ [<any @X:any> for @X in <arr outer>]",
    "slice": """
        <sequence>[<bound>:<bound>] ¦ <sequence>[<bound>:<bound>:<step>] ¦ <sequence>[<bound>:] ¦ <sequence>[:<bound>]
        <sequence>[::<step>] ¦ <sequence>[<bound>::<step>] ¦ <sequence>[:<bound>:] ¦ <sequence>[:] ¦ <sequence>[::]
        <sequence>[<bound>::] ¦ <sequence>[<index>] ¦ <sequence>[<bound>:][::<step>][:<bound>] ¦ <sequence>[: :<step>]
        std.length(<lazies>[<bound>:<bound>]) ¦ local std = null; [0, 1, 2, 3][<bound>:<bound>]
    """,
    "obj": """
        { a<colon> <num member>, b<colon> <str member self.a:num>, c: <nums member self.a:num self.b:str> }
        { local @X = <num member>, a: @X, 'b': <str member @X:num @Y:num>, "c": [@Y], local @Y = self.a, }
        { a: <num member>, b: 'b', c: [], assert self.a == self.a : <lazy>, assert true }
        { local @X = self, a: <num member>, b: { a: 'inner', k: self.a + @X.a + $.a }.k, c: [@X.a] }
        <obj> + { a<plus> <num member super.a:num> }
        <obj> { b<plus> <any member self.a:num super.a:num super.b:str> + '' }
        <obj> { c<plus> <nums member self.a:num super.a:num super.c:nums> } { a<colon> super['a'] + 1 }
        <obj> + ({ a+: 1 } + { a<plus> <num member super.a:num> })
        <obj> + { [if <bool> then 'a']<plus> <num member>, [null]: <lazy> }
        <obj> + { d<colon> [<key> in super, <key> in self, 'd' in super] }
        <obj> + { [@X]+: <num member super.a:num> for @X in ['a'] }
        <obj> + { local @X = super.a, assert @X == @X, d: [@X + @Y for @Y in super.c] }
        local @X = { a+: <num member super.a:num> }; <obj> + @X + @X
        local @X = <obj>; @X + @X { a: <num member @X:obj> }
        <obj> + <obj>
    """,
    "map": """
        <obj> ¦ <obj> ¦ <map> + <map> ¦ <gathering> ¦ <gathering>
        { k<colon> <any member> } + { k<colon> <any member> } + { k<colon> super.k }
        { k: <obj member> } + { k+: { a<plus> <num member super.a:num> } } + { k<plus> { d: super.a, e: $.k.a } }
        { k<plus> <any member>, [<str> + '!']<colon> <any member> }
        { <quoted>: 1, <verbatim><colon> 2, <block>: 3 }
        { a: 'k', j: { [self.a]: self.a, a: 'inner', [$.a + 2]: $.a } }
        { a: 'k' } + { j: { [super.a]+: 1, [if 'a' in super then 'i']: 'a' in super } }
        local @X = 'k'; { local @X = <any member>, [@X]: @X }
        { assert self.k > 0 : 'low', k: -1 } + { k: <digit> }
        { k: { assert false, j: 1 } } + { k<colon> <any member> }
        { k: std.objectFields(self), j<colon> std.length(self), i: std.objectFieldsAll($) }
        { ['f']<colon> 1, ['g'](@X):: @X, k: self.g(<any member>) }
        std.objectRemoveKey(<obj>, <key>) + { d: <key> in super, a<plus> 1 }
        <obj> + std.objectRemoveKey({ a+: 1, gone: 'r', d: 'b' in super }, 'gone')
    """,
    "gathering": """
        { [@X]: <any member @X:str> for @X in std.set(<strs outer>) }
        { ['k' + @X]: <any member @X:num>, for @X in [1, 0.1] if <bool @X:num> }
        { [if @X > 1 then 'k' + @X]: @X for @X in [1, 2, 3] }
        { [@X + @Y]: <any member @X:str @Y:num> for @X in ['a', 'b'] for @Y in [1, 2] }
        { local @Y = <U member @X:str>, [@X]: [@Y, @Z], local @Z = <any member @Y:U> for @X in ['a', 'b'] }
        { local @X = 1, [@X]: @X for @X in ['a'] }
        { [@X]: if @X == 'a' then <num member> else self.a for @X in ['a', 'b'] } + { a+: 1 }
        { [@X]: if @X == 'a' then 1 else $.a for @X in ['a', 'b'] }
        <obj> + { [@X]+: super[@X] for @X in ['a', 'b', 'c'] }
        <obj> { local @Y = @X in super, [@X]: @Y for @X in ['a', 'd'] }
        { a: ['k'], j: { [@X]: [$.a, std.objectFields(self)] for @X in self.a } }
        { a: ['k'] } + { j: { [@X]+: 'a' in super for @X in super.a } }
        { k: { ['j']: 1 for @X in [<lazy>] }, j: { [@X]: <lazy> for @X in [] } }
        { k: std.objectFields({ [@X]: <lazy> for @X in ['b', null, 'a'] }) }
    """,
    "fn": "function(@X) <num @X:num> ¦ function(@X, @Y=<num @X:num>) <num @X:num @Y:num>",
    "any": "<num> ¦ <str> ¦ <bool> ¦ <nums> ¦ <strs> ¦ <obj> ¦ <map> ¦ <slice> ¦ if <bool> then <any>",
    "literal": """
        <number> ¦ [<number>, '' + <number>] ¦ [<extreme>, '' + <extreme>] ¦ <extreme> <arithmetic> <num> ¦ <quoted>
        <verbatim> ¦ <block> ¦ <block> ¦ <block> + <block> ¦ { <block>: <block> } ¦ std.encodeUTF8(<quoted>)
        [<quoted>, <verbatim>] + ''
    """,
    "shadowing": """
        local std = <any>; [<concatenation>, <equality>]
        local std = { mod: 1, slice: 2, equals: 3 }; [std, <num> % 3, <slice>, <key> in <obj>]
        (function(std) [std + @X for @X in <nums>])(1)
        [{ ['k' + std]: '%s' % std, j: std == 1 } for std in <nums>]
        { local std = 1, k: <loop member>, assert std == 1 }
        local @X = std; local std = @X { length(x):: 'mine' }; [std.length([]), std.type(1), std.reverse([1, 2])]
        (std + { type(x):: 'mine', length(x):: 0 }).join(',', <strs>)
    """,
}

RULES = {kind: split(text) for kind, text in {**BRANCHES, "scope": SCOPES, "call": CALLS}.items()}

# The kinds that variables, scopes and calls can have.
TYPES = ["num", "str", "bool", "nums", "strs", "obj", "any"]

NAMES = [
    *["a", "b", "x", "y", "a", "b", "x", "y", "_", "_0", "_1", "__x__", "std"],
    *["selfish", "iff", "e1", "import_", "nullable", "X", "inn"],
]

# A main template, then those of the files `@1`, `@2` and `@3`. A file that has no template is missing.
IMPORTS = [
    ["import '@1'", "<T>"],
    ['(import "./@1")', "// a comment\n<T>\n"],
    ["import @'@1'", "import '@2'", "local @X = import '@3'; <T @X:U>", "<U>"],
    ["local @X = import '@1'; <T @X:U>", "<U>"],
    ["(import '@1')(<U>)", "function(@X, @Y=<T @X:U>) @Y"],
    ["(import '@1').k", "{ k: (import '@2').k, j: <T member> }", "{ k: (import '@1').j }"],
    ["(import '@1')[1]", "[<T>, (import '@1')[0]]"],
    ["{ j: <lazy>, k: import '@1' }.k.k", "{ j: <T member>, k: $.j }"],
    ["((import '@1') + (import '@2') + import '@2').k", "{ k: <T member>, n: 0 }", "{ k: super.k, n+: 1 }"],
    ["(import '@1') { j: <T member> }.k", "{ k: $.j }"],
    ["local @X = import '@1', @Y = importstr '@2'; <T>"],
    ["if true then <T> else import '@1'", "{ not Jsonnet"],
    ["[import '@1', import '@2'][1]", "error 'unused'", "<T>"],
    ["[import '@1', import '@2'][0]", "<T>", "unknown_variable"],
    ["local std = 1; import '@1'", "[<T>, std.length('ab')][0]"],
    ["[importstr '@1', importbin '@1', import '@1'][<digit> % 3]", "<any>"],
    ["importstr '@1'", "<content>"],
    ["importbin '@1'", "<content>"],
    ["std.decodeUTF8(importbin '@1') + importstr '@1'", "<content>"],
    ["(importbin '@1')[<bound>:<bound>] + [std.length(importstr '@1')]", "<content>"],
    ["(importstr '@1') % <real>", "value: %s\n"],
    ["'' + import '@1'", "<data>"],
]
