-- Wrong: two writers each count the orders that they can see, and the later one's total replaces the other's.
CREATE TABLE orders (id int PRIMARY KEY, shop int NOT NULL CHECK (shop BETWEEN 1 AND 3), amount int NOT NULL);
CREATE TABLE totals (shop int PRIMARY KEY, orders bigint NOT NULL, amount numeric NOT NULL);

CREATE FUNCTION recount() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    -- The lock goes here.
    INSERT INTO totals SELECT shop, count(*), sum(amount) FROM orders GROUP BY shop
        ON CONFLICT (shop) DO UPDATE SET orders = excluded.orders, amount = excluded.amount;
    DELETE FROM totals WHERE shop NOT IN (SELECT shop FROM orders);
    RETURN NULL;
END $$;
CREATE TRIGGER recount AFTER INSERT OR UPDATE OR DELETE OR TRUNCATE ON orders EXECUTE FUNCTION recount();

CALL mvcheck.view('totals', 'SELECT shop, count(*) AS orders, sum(amount) AS amount FROM orders GROUP BY shop');
