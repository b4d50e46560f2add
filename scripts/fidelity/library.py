"""How each function of `std` is called: its result's kind, then go-jsonnet's name and a kind for each parameter.

`?` marks a parameter that has a default. A function may have several lines.
"""

from dataclasses import dataclass
from random import Random

from leaves import split

TABLE = """
    num abs sign: n=num ¦ num ceil floor round sqrt exponent mantissa deg2rad rad2deg: x=num
    num ceil floor round exponent mantissa: x=real ¦ num max min: a=num b=num ¦ num clamp: x=num minVal=num maxVal=num
    num pow: x=num n=digit ¦ num mod: a=num b=num ¦ num modulo: x=num y=num ¦ num sum avg: arr=nums
    bool isEven isOdd isInteger isDecimal: x=num ¦ bool xor xnor: x=bool y=bool
    num sin cos tan asin acos atan exp log log2 log10: x=unit ¦ num atan2: y=unit x=unit ¦ num hypot: x=unit y=unit
    num pow: x=unit n=unit

    bool isArray isBoolean isFunction isNumber isObject isString: v=any ¦ bool isFunction: v=fn ¦ bool isNull: x=atom
    str type: x=any ¦ str type: x=mapper ¦ any id: x=any ¦ str toString: a=data ¦ any extVar: x=key
    num length: x=sequence ¦ num length: x=map ¦ num length: x=pair
    bool equals primitiveEquals: x=atom y=atom ¦ bool equals primitiveEquals: x=near y=near ¦ bool equals: x=map y=map
    bool assertEqual: a=near b=near ¦ bool assertEqual: a=bool b=bool ¦ num __compare: v1=num v2=num
    num __compare: v1=strs v2=strs ¦ num __compare_array: arr1=nums arr2=nums
    bool __array_less __array_less_or_equal __array_greater __array_greater_or_equal: arr1=nums arr2=nums

    str asciiLower asciiUpper trim escapeStringPython: str=str ¦ str trim: str=word ¦ bool isEmpty: str=str
    str escapeStringBash escapeStringDollars escapeStringJson escapeStringXML: str_=str
    str escapeStringBash escapeStringDollars escapeStringJson escapeStringXML: str_=atom ¦ str escapeStringPython: str=atom
    str char: n=codepoint ¦ num codepoint: str=letter ¦ strs stringChars: str=str ¦ str substr: str=str from=size len=size
    bool startsWith endsWith: a=word b=part ¦ bool startsWith endsWith: a=nums b=nums ¦ nums findSubstr: pat=part str=word
    bool equalsIgnoreCase: str1=word str2=word ¦ bool equalsIgnoreCase: str1=letter str2=letter
    str stripChars lstripChars rstripChars: str=word chars=part ¦ str stripChars lstripChars rstripChars: str=word chars=strs
    strs split: str=word c=part ¦ strs splitLimit splitLimitR: str=word c=part maxsplits=size
    str strReplace: str=word from=part to=part ¦ str resolvePath: f=word r=word ¦ str format: str=pattern vals=nums
    str md5 sha1 sha256 sha512 sha3: s=str ¦ str base64: input=str ¦ str base64: input=bytes ¦ str decodeUTF8: arr=bytes
    str base64Decode: str=base64 ¦ nums base64DecodeBytes: str=base64 ¦ nums encodeUTF8: str=str
    num parseInt parseOctal parseHex: str=digits ¦ any parseJson parseYaml: str=json ¦ any parseYaml: str=yaml
    any parseYaml: str=yaml ¦ any parseYaml: str=yaml

    str manifestJson manifestJsonMinified: value=data ¦ str manifestPython: v=data ¦ str manifestPythonVars: conf=table
    str manifestJsonEx: value=data indent=indent newline?=part key_val_sep?=part
    str manifestYamlDoc: value=data indent_array_in_object?=bool quote_keys?=bool
    str manifestYamlDoc: value=table indent_array_in_object=bool quote_keys=bool
    str manifestYamlStream: value=arr indent_array_in_object?=bool c_document_end?=bool quote_keys?=bool
    str manifestToml: value=table ¦ str manifestTomlEx: value=table indent=indent ¦ str manifestIni: ini=ini
    str manifestXmlJsonml: value=jsonml

    arr makeArray: sz=size func=mapper ¦ nums range: from=size to=size ¦ any repeat: what=sequence count=size
    arr map: func=mapper arr=sequence ¦ arr mapWithIndex: func=pair arr=sequence ¦ arr filter: func=test arr=arr
    any flatMap: func=spreader arr=sequence ¦ nums map: func=fn arr=nums
    arr filterMap: filter_func=test map_func=mapper arr=arr ¦ any foldl foldr: func=pair arr=sequence init=atom
    any foldl foldr: func=pair arr=nums init=lazy ¦ any slice: indexable=sequence index=bound end=bound step=step
    str join: sep=part arr=strs ¦ arr join: sep=nums arr=arrs ¦ str join: sep=part arr=arr ¦ str lines: arr=strs
    str deepJoin: arr=deep ¦ arr flattenArrays: arrs=arrs ¦ arr flattenDeepArray: value=deep ¦ arr reverse: arr=arr
    bool all any: arr=bools ¦ bool member: arr=arr x=num ¦ bool member: arr=word x=part ¦ bool member: arr=nums x=near
    num count: arr=arr x=num ¦ num count: arr=nums x=near ¦ nums find: value=num arr=arr ¦ nums find: value=near arr=nums
    bool contains: arr=arr elem=num ¦ arr remove: arr=arr elem=digit ¦ nums remove: arr=nums elem=near
    arr removeAt: arr=arr i=index ¦ arr removeAt: arr=nums i=size

    nums sort uniq set: arr=nums keyF?=fn ¦ strs sort uniq set: arr=strs keyF?=strkey ¦ arr sort uniq set: arr=arr
    arr sort uniq set: arr=records keyF=recordkey ¦ any uniq: arr=word
    any minArray maxArray: arr=nums keyF?=fn onEmpty?=atom ¦ any minArray maxArray: arr=strs keyF?=strkey onEmpty?=lazy
    any minArray maxArray: arr=records keyF=recordkey ¦ any minArray maxArray: arr=arrs
    nums setUnion setInter setDiff: a=nums b=nums keyF?=fn ¦ strs setUnion setInter setDiff: a=strs b=strs keyF?=strkey
    arr setUnion setInter setDiff: a=records b=records keyF=recordkey
    bool setMember: x=digit arr=nums keyF?=fn ¦ bool setMember: x=part arr=strs keyF?=strkey

    strs objectFields objectFieldsAll: o=map ¦ strs objectFieldsEx: obj=map hidden=bool
    arr objectValues objectValuesAll objectKeysValues objectKeysValuesAll: o=map ¦ bool objectHas objectHasAll: o=map f=key
    bool objectHasEx: obj=map fname=key hidden=bool ¦ any get: o=map f=key default?=atom inc_hidden?=bool
    any get: o=obj f=key default=lazy ¦ map objectRemoveKey: obj=map key=key ¦ map mapWithKey: func=pair obj=map
    any mergePatch: target=map patch=map ¦ any mergePatch: target=data patch=data ¦ any prune: a=data
"""

# `native` and `thisFile` depend on the host, and `trace` writes to standard error. `pi` is among the leaves.
# The names with a dollar are what Go itself turns comprehensions into.
NOT_CALLED = {"native", "thisFile", "trace", "pi", "$flatMapArray", "$objectFlatMerge"}

# Ways to look at part of a result, which show whether the rest was left unevaluated.
GLANCES = {
    "arr": ["std.length({})", "{}[0]", "{}[1:]"],
    "map": ["std.objectFieldsAll({})", "{}.a", "{} + {{ a: 5 }}"],
    "any": ["std.type({})"],
}


@dataclass(frozen=True)
class Signature:
    result: str
    name: str
    parameters: list[tuple[str, str]]

    def call(self, random: Random, mistyped: bool = False) -> str:
        """A template for one call, with some arguments by position and the rest by name."""
        wrong = random.randrange(len(self.parameters)) if mistyped else None
        by_position = len(self.parameters) if random.random() < 0.7 else random.randrange(len(self.parameters))
        positional, named = [], []
        for index, (name, kind) in enumerate(self.parameters):
            hole = "<wrong>" if index == wrong else f"<{kind}>"
            if name.endswith("?") and random.random() < 0.5:
                by_position = 0
            elif index < by_position:
                positional.append(hole)
            else:
                named.append(f"{name.rstrip('?')}={hole}")
        random.shuffle(named)
        function = f"std['{self.name}']" if random.random() < 0.03 else f"std.{self.name}"
        return self.blurred(f"{function}({', '.join(positional + named)})")

    def blurred(self, call: str) -> str:
        """Hides what is allowed to differ: the last digits of transcendental functions, and which zero is the greater."""
        if self.parameters[0][1] == "unit":
            return f"std.round({call} * 1000)"
        return f"({call} + 0)" if self.name in ("max", "min") else call


def parse(line: str) -> list[Signature]:
    head, tail = line.split(": ")
    result, *names = head.split()
    parameters = [(name, kind) for name, kind in (parameter.split("=") for parameter in tail.split())]
    return [Signature(result, name, parameters) for name in names]


SIGNATURES = [signature for line in split(TABLE) if line for signature in parse(line)]
