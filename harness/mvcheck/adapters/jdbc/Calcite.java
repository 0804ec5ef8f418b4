import java.io.IOException;
import java.io.Reader;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.function.Consumer;
import org.apache.calcite.jdbc.CalciteConnection;
import org.apache.calcite.jdbc.CalcitePrepare;
import org.apache.calcite.materialize.MaterializationKey;
import org.apache.calcite.materialize.MaterializationService;
import org.apache.calcite.plan.RelOptTable;
import org.apache.calcite.plan.RelOptUtil;
import org.apache.calcite.rel.RelRoot;
import org.apache.calcite.runtime.Hook;
import org.apache.calcite.server.DdlExecutor;
import org.apache.calcite.server.ServerDdlExecutor;
import org.apache.calcite.sql.SqlLiteral;
import org.apache.calcite.sql.SqlSetOption;
import org.apache.calcite.sql.parser.SqlAbstractParserImpl;
import org.apache.calcite.sql.parser.SqlParserImplFactory;

/** Apache Calcite in this process, with the tables and the DDL of its server module. */
public final class Calcite implements Database {
    /** Calcite loads this by its name. */
    public static final SqlParserImplFactory PARSER = new SqlParserImplFactory() {
        @Override
        public SqlAbstractParserImpl getParser(Reader text) {
            return ServerDdlExecutor.PARSER_FACTORY.getParser(text);
        }

        @Override
        public DdlExecutor getDdlExecutor() {
            return new WithSessionSettings();
        }
    };

    /** Only this conformance has `%` and ORDER BY an alias, and does not pad the texts of a VALUES list. */
    private static final String URL = "jdbc:calcite:parserFactory=Calcite#PARSER;conformance=MYSQL_5;timeZone=UTC;"
            + "unquotedCasing=TO_LOWER;caseSensitive=false;defaultNullCollation=LAST";
    private static final String REWRITE = "materializationsEnabled";

    private static CalciteConnection connection;
    private final List<String> viewsUsed = new ArrayList<>();

    /** Rewrite is a property of the connection, which no statement of Calcite's own sets. */
    public static final class WithSessionSettings extends ServerDdlExecutor {
        /** Calcite finds this by its parameters. */
        public void execute(SqlSetOption option, CalcitePrepare.Context context) {
            String value = ((SqlLiteral) option.getValue()).toValue();
            connection.getProperties().setProperty(option.name().toString(), value);
        }
    }

    /** It takes no arguments. */
    public static void main(String[] arguments) throws IOException, SQLException {
        Calcite calcite = new Calcite();
        Consumer<RelRoot> noteViews = calcite::noteViews;
        Hook.PLAN_BEFORE_IMPLEMENTATION.addThread(noteViews);
        new Adapter(calcite).serve();
    }

    private void noteViews(RelRoot plan) {
        for (RelOptTable table : RelOptUtil.findTables(plan.rel)) {
            if (table.unwrap(MaterializationKey.class) != null) {
                viewsUsed.add(table.getQualifiedName().get(0));
            }
        }
    }

    @Override
    public Map<String, ?> greeting() throws SQLException {
        open("");
        return Map.of("protocol", 1, "profile", "calcite",
                "version", connection.getMetaData().getDatabaseProductVersion());
    }

    @Override
    public void open(String directory) throws SQLException {
        close();
        // The list of views belongs to the thread, and would outlive the connection.
        MaterializationService.setThreadLocal();
        connection = DriverManager.getConnection(URL, new Properties()).unwrap(CalciteConnection.class);
        disconnect();
    }

    @Override
    public Connection connection() {
        return connection;
    }

    /** The tables live in the connection, so it stays open. */
    @Override
    public void disconnect() {
        connection.getProperties().setProperty(REWRITE, "false");
    }

    @Override
    public List<String> takeViewsUsed() {
        List<String> views = viewsUsed.stream().distinct().sorted().toList();
        viewsUsed.clear();
        return views;
    }

    @Override
    public void close() throws SQLException {
        if (connection != null) {
            connection.close();
        }
    }
}
