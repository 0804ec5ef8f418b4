import java.io.IOException;
import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Properties;

/** A user's server, inside a scratch schema. A URL that has `{directory}` is of a file, and needs no such schema. */
final class Jdbc implements Database {
    private static final String DIRECTORY = "{directory}";

    /** From the environment, since other users can read a command line. */
    private final String url = System.getenv("MVCHECK_JDBC_URL");
    private final String dialect;
    private final String scratch;
    private String directory;
    /** It manages the scratch schema from outside. */
    private final Connection admin;
    private Connection connection;

    private Jdbc(String dialect, String scratch, String directory) throws SQLException {
        this.dialect = dialect;
        this.directory = directory;
        admin = connect();
        // As the engine stores it, which is how a driver must be given it.
        this.scratch = admin.getMetaData().storesUpperCaseIdentifiers() ? scratch.toUpperCase() : scratch;
    }

    /** The arguments are the profile's dialect, the scratch schema's name and an empty folder. */
    public static void main(String[] arguments) throws IOException {
        try {
            new Adapter(new Jdbc(arguments[0], arguments[1], arguments[2])).serve();
        } catch (SQLException error) {
            System.err.println(error.getMessage());
            System.exit(1);
        }
        // A driver's threads may outlive its connections.
        System.exit(0);
    }

    private Connection connect() throws SQLException {
        Properties login = new Properties();
        if (System.getenv("MVCHECK_PASSWORD") != null) {
            login.setProperty("password", System.getenv("MVCHECK_PASSWORD"));
        }
        String filled = url.replace(DIRECTORY, directory);
        try {
            DriverManager.getDriver(filled);
        } catch (SQLException none) {
            throw new SQLException("no driver on --classpath takes this URL", none);
        }
        return DriverManager.getConnection(filled, login);
    }

    private boolean isFile() {
        return url.contains(DIRECTORY);
    }

    /** MySQL's family has only databases, which JDBC calls catalogs. */
    private boolean hasSchemas() throws SQLException {
        return admin.getMetaData().supportsSchemasInTableDefinitions();
    }

    @Override
    public Map<String, ?> greeting() throws SQLException {
        DatabaseMetaData server = admin.getMetaData();
        if (!isFile() && !hasSchemas() && !server.supportsCatalogsInTableDefinitions()) {
            throw new SQLException("the engine has no schemas to work in: put " + DIRECTORY + " in the URL's path");
        }
        List<String> outside = column(server.getCatalogs(), "TABLE_CAT");
        outside.addAll(column(server.getSchemas(), "TABLE_SCHEM"));
        return Map.of("protocol", 1, "name", server.getDatabaseProductName(), "dialect", dialect,
                "version", server.getDatabaseProductVersion(), "outside", isFile() ? List.of() : outside);
    }

    @Override
    public void open(String empty) throws SQLException {
        disconnect();
        directory = empty;
        if (!isFile()) {
            dropScratch();
            run("CREATE SCHEMA " + scratch);
        }
        connection();
    }

    @Override
    public Connection connection() throws SQLException {
        if (connection == null) {
            connection = isFile() ? connect() : inScratch(connect());
        }
        return connection;
    }

    /** A driver may ignore the request in silence, and a scenario would then write among the user's own tables. */
    private Connection inScratch(Connection fresh) throws SQLException {
        if (hasSchemas()) {
            fresh.setSchema(scratch);
        } else {
            fresh.setCatalog(scratch);
        }
        if (!scratch.equalsIgnoreCase(hasSchemas() ? fresh.getSchema() : fresh.getCatalog())) {
            throw new SQLException("the driver does not enter the scratch schema " + scratch);
        }
        return fresh;
    }

    @Override
    public void disconnect() throws SQLException {
        if (connection != null) {
            connection.close();
            connection = null;
        }
    }

    @Override
    public String withoutScratchName(String message) {
        return message.replace(scratch, "test");
    }

    private void dropScratch() throws SQLException {
        if (succeeds("DROP SCHEMA IF EXISTS " + scratch + " CASCADE")) {
            return;
        }
        // Presto's family has no CASCADE, and its drivers list a materialized view as a table.
        for (String kind : List.of("MATERIALIZED VIEW", "VIEW", "TABLE")) {
            for (String name : scratchTables()) {
                succeeds("DROP " + kind + " " + scratch + "." + name);
            }
        }
        run("DROP SCHEMA IF EXISTS " + scratch);
    }

    /** Each is quoted. */
    private List<String> scratchTables() throws SQLException {
        DatabaseMetaData server = admin.getMetaData();
        String quote = server.getIdentifierQuoteString();
        String catalog = hasSchemas() ? admin.getCatalog() : scratch;
        List<String> names = column(server.getTables(catalog, scratch, "%", null), "TABLE_NAME");
        return names.stream().map(name -> quote + name.replace(quote, quote + quote) + quote).toList();
    }

    private static List<String> column(ResultSet result, String name) throws SQLException {
        try (result) {
            List<String> values = new ArrayList<>();
            while (result.next()) {
                values.add(result.getString(name));
            }
            return values;
        }
    }

    private void run(String sql) throws SQLException {
        try (Statement statement = admin.createStatement()) {
            statement.execute(sql);
        }
    }

    private boolean succeeds(String sql) {
        try {
            run(sql);
            return true;
        } catch (SQLException error) {
            return false;
        }
    }

    @Override
    public void close() throws SQLException {
        try (admin) {
            disconnect();
            if (!isFile()) {
                dropScratch();
            }
        }
    }
}
