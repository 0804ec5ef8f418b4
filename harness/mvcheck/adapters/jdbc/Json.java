import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** As much JSON as the protocol has. The JDK has none, and the adapter must need no jar but the user's driver. */
final class Json {
    private static final Pattern TOKEN = Pattern.compile("\"((?:[^\"\\\\]++|\\\\.)*+)\"|\\w+|[\\[\\]]");
    private static final Pattern ESCAPE = Pattern.compile("\\\\(u....|.)");

    private Json() {}

    /** A request is a flat object. Each field comes as a list of texts, with just one unless it is an array. */
    static Map<String, List<String>> read(String line) {
        Map<String, List<String>> fields = new LinkedHashMap<>();
        Matcher token = TOKEN.matcher(line);
        while (token.find()) {
            List<String> values = new ArrayList<>();
            fields.put(text(token), values);
            if (token.find() && !"[".equals(token.group())) {
                values.add(text(token));
                continue;
            }
            while (token.find() && !"]".equals(token.group())) {
                values.add(text(token));
            }
        }
        return fields;
    }

    private static String text(Matcher token) {
        String quoted = token.group(1);
        return quoted == null
                ? token.group()
                : ESCAPE.matcher(quoted).replaceAll(escape -> Matcher.quoteReplacement(unescaped(escape.group(1))));
    }

    private static String unescaped(String escape) {
        return switch (escape.charAt(0)) {
            case 'u' -> Character.toString(Integer.parseInt(escape.substring(1), 16));
            case 'b' -> "\b";
            case 'f' -> "\f";
            case 'n' -> "\n";
            case 'r' -> "\r";
            case 't' -> "\t";
            default -> escape;
        };
    }

    static String write(Object value) {
        if (value instanceof Map<?, ?> fields) {
            return fields.entrySet().stream()
                    .map(field -> write(field.getKey()) + ":" + write(field.getValue()))
                    .collect(Collectors.joining(",", "{", "}"));
        }
        if (value instanceof List<?> items) {
            return items.stream().map(Json::write).collect(Collectors.joining(",", "[", "]"));
        }
        if (value instanceof String text) {
            return text.chars().mapToObj(Json::escaped).collect(Collectors.joining("", "\"", "\""));
        }
        return String.valueOf(value);
    }

    private static String escaped(int unit) {
        boolean isPlain = unit >= ' ' && unit <= '~' && unit != '"' && unit != '\\';
        return isPlain ? Character.toString(unit) : String.format("\\u%04x", unit);
    }
}
