-- The user's mistake: UPDATE OF amount does not fire when an order moves to another shop.
CREATE TABLE orders (id int PRIMARY KEY, shop int NOT NULL, amount int NOT NULL);
CREATE TABLE shop_totals (shop int PRIMARY KEY, n bigint NOT NULL, total bigint NOT NULL);
CREATE FUNCTION keep_totals() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  IF TG_OP IN ('UPDATE', 'DELETE') THEN
    UPDATE shop_totals SET n = n - 1, total = total - OLD.amount WHERE shop = OLD.shop;
    DELETE FROM shop_totals WHERE n = 0;
  END IF;
  IF TG_OP IN ('INSERT', 'UPDATE') THEN
    INSERT INTO shop_totals VALUES (NEW.shop, 1, NEW.amount)
    ON CONFLICT (shop) DO UPDATE SET n = shop_totals.n + 1, total = shop_totals.total + NEW.amount;
  END IF;
  RETURN NULL;
END $$;
CREATE TRIGGER keep_totals AFTER INSERT OR UPDATE OF amount OR DELETE ON orders FOR EACH ROW EXECUTE FUNCTION keep_totals();
CREATE MATERIALIZED VIEW should_be AS SELECT shop, count(*) AS n, sum(amount) AS total FROM orders GROUP BY shop;
CREATE MATERIALIZED VIEW kept AS SELECT * FROM shop_totals;
